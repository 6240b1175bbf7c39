"""The examples in the README and the manual run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, python

PAGES = [
    "README.md",
    "docs/training.md",
    "docs/features.md",
    "docs/python.md",
    "docs/rule-folders.md",
    "docs/forecasting.md",
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page):
    for folder in ("datasets", "generated_rules/golf"):
        shutil.copytree(ROOT / folder, folder)
    commands = "".join(block for block in blocks(page, "sh") if block.startswith("boost"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", commands], env={**os.environ, "PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert python("\n".join([*blocks(page, "python"), "print('ran')"])).endswith("ran\n")


def test_the_readme_shows_the_real_rule_file():
    assert blocks("README.md", "python")[2] in (ROOT / "generated_rules/golf/rules0.py").read_text()


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|png|py))[#)]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_design_shows_the_real_loop():
    source = (ROOT / "chefboost_like/training/loop.py").read_text()
    assert blocks("docs/design.md", "python")[0] in source

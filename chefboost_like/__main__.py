"""`python -m chefboost_like` is the `boost` command."""

from chefboost_like.cli import main

main(prog_name="boost")

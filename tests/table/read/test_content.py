"""A few letters among many digits are enough to tell a file's encoding."""

import pytest

from chefboost_like.table.read.content import as_utf8


def assert_read_back(text, encoding):
    assert as_utf8(text.encode(encoding), "f", None)[0].decode() == text


@pytest.mark.parametrize("rows", [8, 300, 20_000])
@pytest.mark.parametrize(
    ("encoding", "header", "levels"),
    [
        ("cp1252", "año,mes,ventas", "2020 2021"),
        ("cp1252", "kön,ålder,y", "1 2"),
        ("cp1252", "currency,x,y", "£ € $"),
        ("cp1252", "answer,x,y", "Sí No"),
        ("cp1252", "x,z,y", "Sí No"),
        ("cp1252", "a,b,c", "£ $"),
        ("cp1251", "answer,x,y", "да нет"),
        ("gbk", "sex,age,y", "男 女"),
        ("gb18030", "name,age,y", "张三 李四 王𠮷"),
        ("cp932", "answer,x,y", "はい いいえ"),
    ],
)
def test_few_letters_among_many_digits(encoding, header, levels, rows):
    levels = levels.split()
    lines = [f"{levels[n % len(levels)]},{n * 37 % 101},{n / 8}\n" for n in range(rows)]
    assert_read_back(f"{header}\n{''.join(lines)}", encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_far_into_a_file(encoding):
    assert_read_back("town,y\n" + "Bonn,1\n" * 100_000 + "Köln,2\n", encoding)


@pytest.mark.parametrize("shift", range(4))
def test_utf8_is_not_sampled_in_the_middle_of_a_character(shift):
    assert_read_back("x" * shift + "東京都,😀\r" * 40_000, "utf-8")

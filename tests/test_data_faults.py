"""`data check` on a file with several faults, and sheets that leave a text blank."""

import json

import pytest
from conftest import run

import asqp
from asqp.data import faults
from asqp.errors import InputError

HEADER = "text,aspect,category,opinion,polarity\n"
GOOD = "".join(f"Dish {n} was hot,Dish,food,hot,positive\n" for n in "abcdef")


def checked(path, text, *options):
    path.write_text(text)
    done = run("data", "check", path, "--json", *options)
    found = json.loads(done.stdout)
    rows = [[int(place.rpartition(":")[2]) for place in each["places"]] for each in found["faults"] + found["problems"]]
    return done, rows


def test_all_faults_of_a_table_are_listed_by_kind(tmp_path):
    bad = [
        "Cold tea,tea,drinks,Cold,negtive",
        "Loud room,room,,Loud,negative",
        "Good, cheap wine,wine,drinks,Good,positive",
        "Slow bar,bar,,Slow,negtive",
        ",bar,service,Slow,mixed",
        "Fine view,view,place,Fine,mixed",
        "Nice, warm, dry,x,place,Nice,positive",
        "Old bread,loaf,food,Old,negative",
    ]
    done, rows = checked(tmp_path / "d.csv", HEADER + GOOD + "\n".join(bad))
    assert done.exit_code == 2 and rows[:6] == [[8, 11], [9, 11], [10, 14], [12], [13], [15]]
    assert "d.csv:8: 'negtive' is not a polarity" in done.stderr and "d.csv: rows 10, 14" in done.stderr
    with pytest.raises(InputError, match=r"d\.csv:8") as first:
        asqp.read(tmp_path / "d.csv")
    assert "rows" not in str(first.value)


@pytest.mark.parametrize(
    ("good", "bad", "other"),
    [
        ('{"text": "Hot N", "quads": []}', '{"text": "Hot N", "quads": [}', '{"text": "N", "quads": [7]}'),
        ("Hot N####[]", "Hot N####[[", "Hot N####[['a', 'b', 'c', 4]]"),
        ("Hot N\t1,2 FOOD 2 0,1", "Hot N\t1,9 FOOD 2 0,1", "Hot N\tFOOD N"),
    ],
)
def test_so_are_those_of_formats_with_a_sentence_a_line(tmp_path, good, bad, other):
    lines = [line.replace("N", f"n{n}") for n, line in enumerate([good] * 3 + [bad, other, good, bad, other])]
    assert checked(tmp_path / "d.txt", "\n".join(lines))[1][:2] == [[4, 7], [5, 8]]


def test_a_file_of_nothing_but_faults_ends_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(faults, "FAULT_LIMIT", 5)
    done, rows = checked(tmp_path / "d.csv", HEADER + GOOD.replace("positive", "5") * 9)
    assert rows == [[2, 3, 4, 5, 6], []] and "stopped after 5 faults" in done.stderr


def test_a_blank_text_is_read_by_the_option_that_the_error_names(tmp_path, plan_of):
    full = "Hot soup at 7,soup,food,Hot,positive\nHot soup at 7,7,service,,neutral\n"
    (tmp_path / "full.csv").write_text(HEADER + full + GOOD)
    done, _ = checked(path := tmp_path / "d.csv", HEADER + full.replace("\nHot soup at 7", "\n ") + GOOD)
    assert all(option in done.stderr for option in ("d.csv:3", "--fill-down", "fill_down: true", "fill_down=True"))
    assert asqp.read(path, fill_down=True) == asqp.read(tmp_path / "full.csv")
    assert run("data", "check", path, "--fill-down").exit_code == 0
    assert "100.00" in run("score", path, tmp_path / "full.csv", "--fill-down").stdout.splitlines()[2]
    assert run("init", path, "--fill-down", "--to", tmp_path / "s.yaml").exit_code == 0
    assert len(plan_of((tmp_path / "s.yaml").read_text()).inputs.dataset("d.csv").texts) == 7
    broken = HEADER + GOOD + "Cold, old tea,tea,drinks,Cold,negative\n,tea,drinks,old,negative\n"
    assert checked(path, broken, "--fill-down")[1] == [[8]]
    path.write_text(HEADER + ",soup,food,Hot,positive\n" + GOOD)
    with pytest.raises(InputError, match=r"d\.csv:2: the row has a quad and no text. Give each row its text.$"):
        asqp.read(path, fill_down=True)

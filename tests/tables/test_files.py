"""Files as people save them read as a clean one does, or are refused with the cause."""

import json
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from surrogate import InputError
from surrogate.inputs import Inputs
from surrogate.tables import delimited, limits
from surrogate.tables.points import points_of
from surrogate.tables.runs import read_runs

INPUTS = Inputs.of({"length": (0, 9), "load": (0, 9000)})
ROWS = [[1.25, 1200, -0.5], [1.5, 950.5, 3]]


@pytest.fixture(params=["as a small file", "as a large file"])
def either_reader(request, monkeypatch):
    if "large" in request.param:
        monkeypatch.setattr(delimited, "WORTH_PANDAS", 0)


def saved(content, name="runs.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("runs.xlsx")
    return "runs.xlsx"


def rows_in(name, inputs=INPUTS, **options):
    _, outcomes = read_runs(name, inputs, "y", **options)
    return [[*o.point, float(o.outputs.get("y", np.nan))] for o in outcomes]


@pytest.mark.parametrize(
    "text",
    [
        "length,load,y\n1.25,1200,-0.5\n1.5,950.5,3",
        "\ufefflength,load,y\r\n1.25,1200,-0.5\r\n\r\n1.5,950.5,3\r\n,,\r\n",
        "length,load,y\r1.25,1200,-0.5\r1.5,950.5,3\r",
        "length;load;y\n1,25;1200;-0,5\n1,5;950,5;3\n",
        "length;load;y\n1,250;1.200;−0,5\n1,5;950,5;3\n",
        "sep=;\nlength;load;y;\n1,25;1\u00a0200;-0,5;\n1,5;950,5;3;\n",
        'length,load,y\n1.25,"1,200",-0.5\n1.5,950.5,3\n',
        'length,load,y\n"1,25",1200,"-0,5"\n"1,5","950,5",3\n',
        "Beam runs, March\n\nlength,1.5\nY\tLoad \tLENGTH\n-0.5\t1200\t1.25\n3\t950.5\t1.5\n",
        "Runs,2,\nAuthor,me,\nin,in,out\nlength,load,y\nm,N,mm\n1.25,1200,-0.5\n1.5,950.5,3\n",
        "length (m), load [N], y (mm)\n1.25, 1200, -0.5\n1.5, 950.5, 3\n",
        "length load y\n1.25, 1200, -0.5\n1.5, 950.5, 3\n",
        "2 3\nlength (m)  load [N]  y (mm)\n1.25\t1200\t-0.5\n1.5\t950.5\t3\n",
        "# length load y\n 1.25D+00  1.2E3 -.5\n# a note, of mine\n 1.5\t950.5   3.\n",
        ",,2024\nlength,load,y\n1.25,1200,-0.5\n1.5,950.5,3\n",
        "length load y\n1,25 1200 -0,5\n1,5 950,5 3,0\n",
        "# length,load,y\n1.25,1200,-0.5\n1.5,950.5,3\n",
        "```\n| length | load | y |\n|---|--:|---|\n| 1.25 | 1200 | -0.5 |\n|1.5|950.5|3|\n```\n",
        ",length,load,y,note\n0,1.25,1200,-0.5\n1,1.5,950.5,3,a;b\n",
        'length,load,y,note\n1.25,1200,-0.5,"two\nlines, here"\n1.5,950.5,3,5" bolt\n',
        "length,load,y\n1.25,1200,-0.5\nlength,load,y\n1.5,950.5,3\n",
    ],
)
@pytest.mark.parametrize("inputs", [INPUTS, ["length", "load"]])
def test_text_as_people_save_it_gives_the_same_runs(text, inputs, either_reader):
    assert rows_in(saved(text), inputs) == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "x\n1,5\n2\n",
        "Title\nx\n---\n1,5\n# a, b\n2\n",
        "My points\n\nx\n1.5\n2\n",
        "X\n1.500\n2.000",
    ],
)
def test_a_single_column_is_not_cut_at_its_decimal_commas(text):
    assert points_of(Inputs.of({"x": (0, 9)}), saved(text)).tolist() == [[1.5], [2]]


def test_a_tab_after_each_comma_is_only_padding():
    points = points_of(Inputs.of({"x": (0, 9), "z": (0, 9)}), saved("x,\tz\n4.756,\t1.250\n"))
    assert points.tolist() == [[4.756, 1.25]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("length,load,y\n", "no rows of data"),
        ("1,2,3\n4,5,6\n", "needs a row of column names"),
        ("1,2,3\n4,5,oops\n7,8,9\n", "needs a row of column names"),
        ("length,laod,y\n1,2,3\n", 'Did you mean "laod"'),
        ("length,load,load,y\n1,2,3,4\n", 'several columns named "load"'),
        ("length,Load,LOAD,y\n1,2,3,4\n", "could be any of"),
        ("T\n\nlength,load,y\n1,2,3\n\n1,about 2,3\n", 'row 6, column "load": "about 2"'),
        ("length,load,y\n1,,3\n", 'row 2, column "load": an empty cell'),
        ("length,load,y\n1,2,3\n1,2,10²\n", 'row 3, column "y"'),
        ("length,load,y\n1,2,3\n1,2,3_0\n1.5,2,3\n", 'row 3, column "y"'),
        ("length,load,y\n1,2,3\n1,2", 'row 3, column "y": the row ends'),
        ("length load y\n1 2 3\n1 2 3\n1 3\n", "row 4 has 2 cells"),
        ("length,load,y\n1,2,3\n1,5,2,3\n", "row 3 has 4 cells"),
        ('length,load,y\n1,"1,200",3\n', "could mean 1.2 or 1200"),
        ("length;load;y\n1;1.200;3\n1;950;3\n", "could mean 1.2 or 1200"),
        ("length;load;y\n1,25;1;3\n1.375;1;3\n", "could mean 1.375 or 1375"),
        ("length;load;y\n1,5;1;3\n1.5;1;3\n", "decimal comma, but"),
        ('length,load,y,note\n1,2,3,"open\n4,5,6,x\n7,8,9,x\n', "row 2: a quote is never closed"),
        ("length,load,y\n1,2,\n1,3,nan\n", "No run has all its outputs"),
        (bytes(range(256)), "not text"),
        ("length,load,y\n" + "1,2,1.25e-07\n" * 6 + "1,2,1.25e-0", "seems to be cut off"),
        ("length,load,y\n" + "1,2,1234.5678\n" * 6 + "1,2,12", "seems to be cut off"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(content, words, either_reader):
    with pytest.raises(InputError, match=words):
        rows_in(saved(content))


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."]),
)
def test_numbers_come_back_to_the_last_bit(either_reader, rows, dialect):
    separator, mark = dialect
    lines = [separator.join(map(repr, row)).replace(".", mark) for row in [(0.5, 0.5), *rows]]
    name = saved("\n".join([f"length{separator}load", *lines]))
    assert points_of(INPUTS, name)[1:].tolist() == list(map(list, rows))


def test_a_workbook_is_read_from_the_sheet_and_rows_that_hold_the_table():
    table = [
        ["Beam"],
        [],
        [None, "Length", "load", "y"],
        [None, *ROWS[0]],
        [],
        [None, "1,5", 950.5, 3],
    ]
    assert rows_in(workbook(notes=[["About the", "runs"], ["count", 2]], data=table)) == ROWS


def test_two_sheets_of_runs_need_a_choice():
    header = ["length", "load", "y"]
    name = workbook(old=[header, [1, 2, 3]], new=[header, *ROWS])
    with pytest.raises(InputError, match=r'"old", "new".*--sheet'):
        rows_in(name)
    assert rows_in(name, sheet="new") == ROWS


def dataset():
    columns = zip(["length", "load", "y"], np.transpose(ROWS), strict=True)
    return xr.Dataset({name: ("case", values) for name, values in columns})


def test_netcdf_and_zarr_give_the_same_runs():
    dataset().to_netcdf("runs.nc")
    dataset().to_zarr("runs.zarr", consolidated=False)
    assert rows_in("runs.nc") == rows_in("runs.zarr") == ROWS


def test_a_value_that_netcdf_never_received_is_a_failed_run():
    import netCDF4

    dataset().drop_vars("y").to_netcdf("runs.nc")
    with netCDF4.Dataset("runs.nc", "a") as file:
        file.createVariable("y", "f8", ("case",))[0] = 7
    assert np.array_equal(np.array(rows_in("runs.nc"))[:, 2], [7, np.nan], equal_nan=True)


def test_a_chunk_that_zarr_never_received_is_not_read_as_zeros():
    encoding = {"y": {"chunks": (1,), "fill_value": 0.0}}
    dataset().to_zarr("runs.zarr", consolidated=False, encoding=encoding)
    assert rows_in("runs.zarr") == ROWS
    Path("runs.zarr/y/c/1").unlink()
    with pytest.raises(InputError, match='part of "y" was never written'):
        rows_in("runs.zarr")


def test_a_pickled_zarr_array_is_not_read():
    dataset().to_zarr("runs.zarr", consolidated=False, zarr_format=2)
    metadata = Path("runs.zarr/y/.zarray")
    metadata.write_text(
        json.dumps(
            json.loads(metadata.read_text())
            | {
                "dtype": "|O",
                "fill_value": None,
                "filters": [{"id": "vlen-utf8"}, {"id": "pickle"}],
            }
        )
    )
    with pytest.raises(InputError, match="could run code"):
        rows_in("runs.zarr")


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC", "workbook"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.97])
def test_a_half_written_file_is_refused(kind, kept):
    name = workbook(data=[["length", "load", "y"], *ROWS]) if kind == "workbook" else "runs.nc"
    if kind != "workbook":
        dataset().to_netcdf(name, format=kind)
    whole = Path(name).read_bytes()
    with pytest.raises(InputError, match="half written"):
        rows_in(saved(whole[: int(kept * len(whole))], name))


def test_files_past_the_limits_are_refused_before_they_are_read():
    with pytest.raises(InputError, match="more rows than the limit of 1,000,000"):
        rows_in(saved("length,load,y\n" + "1,2,3\n" * 1_001_000))
    with pytest.raises(InputError, match="characters in a line"):
        rows_in(saved("," * (limits.LONGEST_LINE + 1)))
    with Path("runs.csv").open("wb") as file:
        file.truncate(limits.MOST_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="more bytes"):
        rows_in("runs.csv")
    with zipfile.ZipFile("runs.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("sheet.xml", bytes(limits.MOST_WORKBOOK_BYTES + 1))
    with pytest.raises(InputError, match="when unpacked"):
        rows_in("runs.xlsx")


def test_an_array_that_claims_to_be_vast_is_not_loaded():
    import zarr

    group = zarr.open_group("runs.zarr")
    for name in ("length", "load", "y"):
        group.create_array(
            name, shape=(10**12,), chunks=(10**6,), dtype="f8", dimension_names=["run"]
        )
    with pytest.raises(InputError, match="more rows"):
        rows_in("runs.zarr")


PIECES = [
    *',;\t|"\n\r #[]()-.=\0\x1e',
    "1e999",
    "nan",
    "1,234",
    "y",
    "x[0]",
    "status",
    "failed",
    "é",
]


@pytest.mark.filterwarnings("error")
def test_mangled_text_gives_finite_runs_or_a_refusal():
    clean = "id,length,load,kind,t,y\n" + "".join(
        f"{i},1.{i // 2},9{i // 2}0,{'ab'[i // 4]},{i % 2},{i * i}\n" for i in range(8)
    )
    rng, read = random.Random(0), 0
    for _ in range(600):
        text = clean
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 0, 1, 5, 200]) :]
        with suppress(InputError):
            _, outcomes = read_runs(
                saved(text), rng.choice([None, INPUTS]), rng.choice([None, "y"])
            )
            assert all(
                np.isfinite(v).all() for o in outcomes for v in (o.point, *o.outputs.values())
            )
            read += 1
    assert 30 < read < 570


def test_large_and_small_files_are_read_alike_however_they_are_mangled(monkeypatch):
    def read(worth_pandas):
        monkeypatch.setattr(delimited, "WORTH_PANDAS", worth_pandas)
        with suppress(InputError):
            return repr(rows_in("runs.csv"))

    rng = random.Random(1)
    for _ in range(400):
        text = rng.choice(
            [
                "length,load,y\n1.5,20,3\n2.5,30,4\n3,1,2\n",
                "T\r\nlength;load;y\r\n1,5;20;3\r\n2;3;4",
                'note,length,load,y\n"a",1,20,3\nb,2,30,nan\nc,3,1,2\n\n',
            ]
        )
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 1, 2]) :]
        saved(text)
        assert read(0) == read(10**6), text


def test_a_large_table_keeps_its_labels_and_failures_and_is_read_in_one_go(monkeypatch):
    monkeypatch.setattr(delimited, "WORTH_PANDAS", 0)
    name = saved("id,part,kind,ok,y\n1,007,NA,True,0.5\n2,008,None,False,failed\n")
    columns = delimited.read_delimited(Path(name), ()).columns
    assert [column.cells.tolist() for column in columns.values()] == [
        [1, 2],
        ["007", "008"],
        ["NA", "None"],
        ["True", "False"],
        ["0.5", "failed"],
    ]


def test_a_typed_table_may_end_in_a_short_number_and_no_new_line():
    assert rows_in(saved("length,load,y\n" + "1,2,3.25\n" * 9 + "1,2,4"))[-1] == [1, 2, 4]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_survive_the_encodings_that_excel_writes(encoding, either_reader):
    name = saved("T (°C);d (µm)\r\n20,5;3\r\n".encode(encoding))
    inputs = Inputs.of({"d (µm)": (0, 9), "T (°C)": (0, 99)})
    assert points_of(inputs, name).tolist() == [[3, 20.5]]

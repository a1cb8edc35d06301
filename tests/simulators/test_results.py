"""Results files are read rightly, or fail the run. They are never misread."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surrogate.simulators.command.result_table import read_table
from surrogate.simulators.command.settings import result_files
from surrogate.simulators.returned import UnusableResultError, named_arrays


@pytest.fixture
def read(tmp_path):
    def reader(text, patterns=None, **layout):
        (tmp_path / "out").write_bytes(text.encode())
        layout = dict.fromkeys(["columns", "outputs", "axis", "grid"]) | layout
        files = result_files(Path(), "out", patterns, None, **layout)
        outputs, axes = named_arrays(files.read(tmp_path, {"length": 2.0}))
        found = {name: values.tolist() for name, values in outputs.items()}
        return found | {f"@{axis.name}": axis.values.tolist() for (axis,) in axes.values()}

    return reader


@pytest.mark.parametrize(
    "text",
    [
        "time,v\n0,1.5\n2,-2500\n",
        "\ufefftime, v\r\n0, 1.5\r\n\r\n2, -2500\r\n",
        '"time","v"\n"0","1.5"\n"2","-2500"\n',
        '"time",\t"v"\n0,\t1.5\n2,\t-2500\n',
        ",2024\ntime,v\n0,1.5\n2,-2500\n",
        "time,v,\n0,1.5,\n2,-2500,\n",
        ",time,v\n0,0,1.5\n1,2,-2500\n",
        "time;v\n0;1,5\n2;-2500\n",
        "time\tv\n0\t1,5\n2\t-2500\n",
        "time v\n0\t1.5\n2\t-2500\n",
        "Results of case 7\n\n time    v\n ----  ----\n 0.0D0  0.15D+01\n 2.  -0.25+004\n",
        "# made by a solver\n# time v\n0 1.5\n# halfway\n2 -2500\n",
        "# time v\n# case 7\n0 1.5\n2 -2500\n",
        "2\ntime v\n0 1.5\n2 -2500\n",
        "2 2\ntime,v\n0,1.5\n2,-2500\n",
        "Step of the solver\n10 20 30\ntime\tv\n0\t1.5\n2\t-2500\n",
        "2D flow past a wall\n# time v\n0,1.5\n2,-2500\n",
        "Run on 2024-01-05 at 12:30\ntime v\n0, 1.5\n2, -2500\n",
        "time | v\n0 1.5\n2 -2500\n",
        '"time"  "v"\n0\t1.5\n2\t-2500\n',
        "time v\n[s] [V]\n0 1.5\n2 -2500\n",
        "time,v\ns,V\n0,1.5\n2,-2500\n",
        "| time | v |\n|---|---|\n| 0 | 1.5 |\n| 2 | -2500 |\n",
        "time v time v\n0 1.5 0 1.5\n2 -2500 2 -2500\n",
        "length,time,v\n2,0,1.5\n2,2,-2500\n",
        '{"time": [0, 2], "v": [1.5, -2500], "length": 2.0}',
        '[{"time": 0, "v": 1.5}, {"time": 2, "v": -2500}]',
    ],
)
def test_one_series_however_it_is_written(read, text):
    assert read(text) == {"v": [1.5, -2500], "@time": [0, 2]}


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,2\n",
        "a b\n1.5 2",
        "a = 1.5 MPa\nb=2.D0\n",
        "a: 1.5\nb: 2\n",
        "SLAB v2.1 tally\n a = 1.5\n b = 2\n",
        "Solver, version 2.1\n=====\nSummary of the run\na = 1.5\nb = 2\n",
        "Iteration 5 of 10\nAuthor: A. Smith, 2021\na = 1.5\nb = 2\n",
        "a 1.5\nb 2\n",
        "name,value\na,1.5\nb,2\n",
        '{"a": 1.5, "b": 2}',
    ],
)
def test_named_numbers_however_they_are_written(read, text):
    assert read(text) == {"a": 1.5, "b": 2}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The solver did not converge\na = 1.5\n", "line 1 seems to report a fault"),
        ("SLAB v2.1 tally\na = 1.5\nstopped at step nine\n", "use patterns"),
        ("kind x y\nsteel 1 2\ntotal = 3\n", "is not a number"),
    ],
)
def test_neither_a_fault_nor_a_table_is_passed_over_as_a_title(read, text, words):
    with pytest.raises(UnusableResultError, match=words):
        read(text)


GAPS = [" = ", "=", ": ", " : ", " ", "     ", "\t", ",", ";", " => ", " ..... "]
UNITS = ["", " N", " kg/m^3", " N m", " [kN]", " (m/s)", " %", " 1/s", " lbf", " m s-1", ";"]
COMMENTS = ["", "  # checked", "#2", " ! tol = 1e-6", " // was 3.5, see: 4", " % ok", " ; 2nd try"]
TITLES = ["", "SLAB v2.1 tally\n", "# made by: a solver\n", "Results of case 7\n=====\n"]


@settings(max_examples=500, derandomize=True, database=None)
@given(
    st.sampled_from(TITLES),
    st.sampled_from(GAPS),
    st.lists(st.tuples(st.sampled_from(UNITS), st.sampled_from(COMMENTS)), min_size=3, max_size=3),
    st.sampled_from(["1200.5", "1.2005D+03", "+.12005e4", "0.12005+004"]),
    st.sampled_from(["drag", "total drag", "drag (N)", "F_x[1]"]),
)
def test_a_named_number_is_read_whatever_follows_it(title, gap, ends, spelled, name):
    pairs = [(name, spelled), ("lift", "-3"), ("moment", "2.5e-1")]
    lines = [f"{n}{gap}{v}{''.join(end)}\n" for (n, v), end in zip(pairs, ends, strict=True)]
    assert read_table(title + "".join(lines)) == {name: 1200.5, "lift": -3, "moment": 0.25}


@pytest.mark.parametrize(
    "text",
    ["a = 1.5, b = 2\n", "a=1.5 b=2", "a = 1.5 m; b = 2 s", "a: 1.5 %, b: 2", "a 1.5 kN\nb = 2\n"],
)
def test_every_value_on_a_line_is_read(read, text):
    assert read(text) == {"a": 1.5, "b": 2}


@pytest.mark.parametrize("gap", [" = ", ": ", " "])
@pytest.mark.parametrize(
    "value",
    ["1.5 +/- 0.1", "1.5 2.5", "1.5 E+03", "1.5 x10^3", "1.5k", "1,200", "1.#INF", "***", "failed"],
)
def test_a_value_that_is_not_one_number_is_named_with_its_line(read, gap, value):
    for number, text in enumerate(["drag{}\nlift = 3\n", "lift = 3\ndrag{}\n"], start=1):
        with pytest.raises(UnusableResultError, match=f"line {number} .*drag"):
            read(text.format(gap + value))
        assert read(text.format(gap + value), outputs=["lift"]) == {"lift": 3}


@pytest.mark.parametrize("gap", [" ", ",", "\t", ", "])
@pytest.mark.parametrize("mark", ["#", "!", "//", "%", ";"])
def test_comments_in_a_table_change_nothing(read, gap, mark):
    text = (
        f"{mark} a, b\ntime{gap}v {mark} in volts\n0{gap}1.5 {mark} step 1, of 2\n{mark} half way\n"
    )
    assert read(f"{text}2{gap}-2500 {mark} last\n") == {"v": [1.5, -2500], "@time": [0, 2]}


@pytest.mark.parametrize(
    "text",
    [
        'time,v,note\n0,1.5,"open\n2,-2500,x\n',
        '# a 5" bolt, "as built\n# time v\n0 1.5\n2 -2500\n',
        "kind time v\nsteel 0,0 1,5\nwood 2,0 -2500,0\n",
        "2024 runs\ntime\tv\n0\t1.5\n2\t-2500\n",
    ],
)
def test_neither_an_open_quote_nor_a_label_moves_a_value(read, text):
    assert read(text, outputs=["v"]) == {"v": [1.5, -2500], "@time": [0, 2]}


def test_values_above_a_table_are_read_with_it(read):
    text = "Date: 2024-01-05\ndrag = 7.5 # checked\nlift 3\ntime v\n0 1\n2 4\n"
    assert read(text) == {"drag": 7.5, "lift": 3, "v": [1, 4], "@time": [0, 2]}


def test_numbers_with_no_names(read):
    assert read(" 0.15-102\n") == {"y": 0.15e-102}
    assert read("Starting the solver\n3\n") == {"y": 3}
    assert read("1\n2\n") == read("1 2\n") == read("[1, 2]") == {"y": [1, 2]}
    for title in ("", "2\n# time volts\n[s] [V]\n", "2\nmany more names\n"):
        assert read(f"{title}1 2\n3 4\n", columns=["t", "v"]) == {"v": [2, 4], "@t": [1, 3]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,v\n0,1\n1\n", "line 3 has 1 values"),
        ("t,v\n0,1\n1,\n", "line 3"),
        ("t,v\n0,\n1,2\n", "line 2"),
        ("t v\n0 ******\n1 2\n", "line 2, column 2"),
        ("t v\n0 1\nError: diverged\n", "line 3"),
        ("t,v\n0,1\nError: diverged\n", "line 3"),
        ("t,u,v\n0,bad,bad\n1,2,3\n", "line 2"),
        ("t v\n0 1\n1 -nan\n", "NaN"),
        ("t v\n", "no row of numbers"),
        ("t,v\n0,1,5\n", "does not name its 3 columns"),
        ("a b\n1.5 2\nt u v\n0 1 2\n1 2 3\n", "line 2 has numbers above the table"),
        ("drag = 5 +/- 1\nt v\n0 1\n1 2\n", 'line 1 .*"drag"'),
        ("t v\n0 1.#INF\n1 2\n", "line 2, column 2"),
        ("t v\n*** ****\n1 2\n", "line 2"),
        ("t,u\nNA,failed\n1,2\n", "line 2"),
        ("t;v\n0;1.200\n1;950,5\n", "line 2"),
        ("a,,c\n1,2,3\n", "column 2 has no name"),
        ('[{"a": 1}, {"a": 2, "b": 3}]', '"b" holds None'),
        ("drag,N,1200.5\nlift,3\n", 'line 1 .*"drag"'),
        ("drag = about 1200.5 N\nlift = 3\n", 'line 1 .*"drag"'),
        ("v\nfailed\n1\n", "line 2"),
        ("drag,lift\nn/a,3\n", "line 2, column 1"),
        ("drag,lift\nabout 1.5,3\n", "line 2, column 1"),
        ("a a\n1 2\n", "two columns"),
        ("a = 1\na = 2\n", "several values"),
        ("a = 1\nb = ****\n", '"b" is'),
        ('{"v": 1, "status": "diverged"}', "list those that are under outputs"),
        ('{"v": null}', "None"),
        ('{"v": 1, "v": 2}', "twice"),
    ],
)
def test_a_damaged_file_fails_the_run(read, text, cause):
    with pytest.raises(UnusableResultError, match=cause):
        read(text)


def test_outputs_chooses_among_the_results(read):
    assert read('{"v": 1, "solver": "lu"}', outputs=["v"]) == {"v": 1}
    assert read("case,v,w\nfirst,1,\n", outputs=["v"]) == {"v": 1}
    with pytest.raises(UnusableResultError, match='Did you mean "volts"'):
        read("volts\n1\n", outputs=["volt"])


def test_a_grid_puts_any_steps_on_the_same_times_and_never_extrapolates(read):
    expected = {"v": [0, 2, 4], "@s": [0, 1, 2]}
    assert read("s v\n0 0\n0.3 0.6\n2 4\n", grid=[0, 2, 3]) == expected
    assert read("v s\n6 3\n0 0\n", grid=[0, 2, 3], axis="s") == expected
    assert read("0 0\n2 4\n", grid=[0, 2, 3]) == {"y": [0, 2, 4], "@axis": [0, 1, 2]}
    for text, cause in [
        ("s v\n0 0\n1.9 4\n", "covers 0 to 1.9"),
        ("s v\n0 0\n0.2 nan\n0.4 1\n2 4\n", "NaN"),
        ("s v\n0 0\n2 4\n0 1\n", "rises and falls"),
    ]:
        with pytest.raises(UnusableResultError, match=cause):
            read(text, grid=[0, 2, 3])


def test_a_pattern_takes_the_whole_of_the_last_number(read):
    log = "drag = 9\ndrag = -1.5D-03, lift: 2N\n"
    assert read(log, {"drag": "drag", "lift": r"lift: (\d)"}) == {"drag": -0.0015, "lift": 2}
    for text, pattern, cause in [
        (log, r"drag = (-?[\d.]+)", "took only"),
        (log, r"drag = -?([\d.D-]+)", "took only"),
        (log + "drag = NaN\n", "drag =", "NaN"),
        (log + "drag = *****\n", "drag =", "not a number"),
        ("drag = 1,5\n", "drag =", "not a number"),
        ("drag =\n7 steps\n", "drag =", "not a number"),
        (log, "thrust", "nothing in out matches"),
    ]:
        with pytest.raises(UnusableResultError, match=cause):
            read(text, {"drag": pattern})


@settings(max_examples=100, derandomize=True, database=None)
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1),
    st.sampled_from([",", ", ", ";", "\t", "   "]),
    st.sampled_from("eEdD"),
)
def test_printed_numbers_come_back_exactly(rows, gap, letter):
    lines = [gap.join(f"{x:.17e}".replace("e", letter) for x in row) for row in rows]
    columns = read_table("\n".join([gap.join("abc"), *lines]))
    assert np.array_equal([columns[name] for name in "abc"], np.transpose(rows))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\n" + "1" * 100_000 + "x\n", "no row of numbers"),
        ('{"a": "' + "1" * 100_000 + 'x"}', "not a number"),
        ("a,b\n1," + "x" * 200_000, "a cell is far too long"),
        ("a,b\n1,2_5\n", "not a number"),
        ("[" * 100_000, "out: it is nested far too deeply"),
        ("[" + "9" * 5000 + "]", "infinite"),
        ("\n" * 10_000_001 + "1", "out: it has more lines than the limit"),
        ("1 " * 1_000_001, "more values in a line than the limit"),
        ("".join(f"v{i} = 1\n" for i in range(20_000)), "more outputs than the limit"),
    ],
    ids=lambda text: repr(text[:12]),
)
def test_a_vast_or_freakish_file_fails_the_run_at_once(read, text, cause):
    with pytest.raises(UnusableResultError, match=cause):
        read(text)

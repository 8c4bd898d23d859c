"""Tables as people save them give the clean file's problem, or a message that names the cause."""

import csv
import datetime
import gzip
import io
import random
import unicodedata

import numpy as np
import openpyxl
import pandas
import pytest

import dynspec
from dynspec.formats.values import read_values

MODEL = "model: {states: {x: 1, y: 0}, odes: {x: -k*x}}\nparameters: {k: 1}\n"
START = datetime.datetime(2024, 3, 12, 8)


def workbook(merged=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.fixture
def load(tmp_path):
    """The measurements in a table, with further keys of its entry and of the spec."""

    def measurements(content, entry="", rest="", model=MODEL):
        (tmp_path / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "spec.yaml").write_text(f"{model}data: {{file: data.csv, {entry}}}\n{rest}", "utf-8")
        return dynspec.load(tmp_path / "spec.yaml").symbolic.measurements

    return measurements


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\r\ntime;x\r\n0,5;1250,5\r\n2;-3\r\n",
        "sep=:\ntime:x\n0.5:1250.5\n2:-3",
        "Time (h),X [mg/L]\n0.5,1250.5\n2,-3",
        "Time, h;[x] (mM)\n0,5;1.250,5\n2;–3",
        'time_min,x\n0.5,"1,250.5"\n2,-3',
        "time\tx\nh\tmg/L\n0,5\t1 250,5\n2\t-3",
        "time,x\ndays,\n0.5,1250.5\n2,-3",
        "Day,x\n0.5,1250.5\n2,-3",
        "Time course of x\nDate,2024-03-01,By,JB\nTime,10:32\n\nTime,x\n0.5,1250.5\n2,-3",
        "# time is in hours\n# time x\n0.5 1250.5\n# a gap\n2 -3\n",
        "# time,x\n0.5,1250.5\n2,-3\n",
        "#,time,x\n1,0.5,1250.5\n2,2,-3",
        ",No.,time,x\n,1,0.5,1250.5\n,2,2,-3",
        ",,time,x,\n,0,0.5,1250.5,\n,1,2,-3,\n",
        "```csv\ntime,x\n0.5,1250.5\n2,-3\n```\n",
        "cell,time,x\n,-,-\na,0.5,1250.5\na,2,-3\nTotal,2.5,1247.5",
        "cell,time,x\na,0,\na,0.5,1250.5\nTotal,2,-3",
        "time,x\r0.5,1250.5\r2,-3\r3,n.a.",
        workbook(notes=[["Time course"], ["see next sheet"]], data=[["time", "x"], [0.5, 1250.5], [2, -3]]),
        workbook(doses=[["time", "u"], [0, 1]], data=[[], [None, "time", "x"], [None, 0.5, "1250,5"], [None, 2, -3]]),
        workbook(hidden=["old"], new=[["time", "x"], [0.5, 1250.5], [2, -3]], old=[["time", "x"], [1, 1]]),
        workbook(["A1:B1", "A2:A3"], a=[["Study 7"], ["Time", "Plasma"], [None, "x"], [0.5, 1250.5], [2, -3]]),
    ],
    ids=lambda content: content[:24] if isinstance(content, str) else "xlsx",
)  # fmt: skip
def test_layouts(load, content):
    data = load(content)
    assert (data.time.tolist(), data.value.tolist()) == ([0.5, 2], [1250.5, -3])


H = "time: {unit: h, zero: 2024-03-01 08:00}"


@pytest.mark.parametrize(
    ("times", "spec", "expected"),
    [
        ("2024-03-01T08:30|2024-03-03|inf", H, [0.5, 40, np.inf]),
        ("01/03/2024 08:30|13/03/2024 08:00", H, [0.5, 288]),
        ("3/1/2024 12:00 PM|3/13/2024 12:00 am", H, [4, 280]),
        ("1 Mar 2024 9:00|March 2, 2024 8:00|03-Mar-24 08:00|04MAR2024 8:00", H, [1, 24, 48, 72]),
        ("01.03.2024|02.03.2024", "time: {unit: days, zero: first, dates: day first}", [0, 1]),
        ("01/03/2024|02/03/2024", "time: {unit: d, zero: first, dates: month-first}", [0, 31]),
        ("2024-03-31T01:00+01:00|2024-03-31T04:00+02:00", "time: {unit: h, zero: 2024-03-30T23:00Z}", [1, 3]),
        ("26:30:00|0:00:36", "time: {unit: h, zero: 0:00:00}", [26.5, 0.01]),
        ("08:15|10:00", "time: {unit: min, zero: 8:00, clock: h:mm}", [15, 120]),
        ("1:30|0:00,5", "time: {unit: s, zero: 0:00, clock: mm:ss}", [90, 0.5]),
        ("0|30 min|1,5 h|2d", "time: h", [0, 0.5, 1.5, 48]),
    ],
)
def test_times(load, times, spec, expected):
    assert (
        load("time;x\n" + "".join(f"{t};1\n" for t in times.split("|")), rest=spec).time.tolist() == expected
    )


def test_dates_and_durations_that_are_stored_as_such(load):
    hours = datetime.timedelta(hours=1)
    dated = [["Date", "Time", "x"], [datetime.date(2024, 3, 2), datetime.time(9, 30), 1]]
    assert load(workbook(a=dated), rest=H).time.tolist() == [25.5]
    elapsed = "time: {unit: h, zero: 0:00:00}"
    assert load(workbook(a=[["time", "x"], [30.25 * hours, 1]]), rest=elapsed).time.tolist() == [30.25]
    assert load(pandas.DataFrame({"time": [START], "x": [1]}).to_parquet(), rest=H).time.tolist() == [264]


def test_each_experiment_has_its_zero_and_inputs_share_it(load, tmp_path):
    table = "experiment,time,x\na,2024-03-02,1\nb,2024-03-09,1\na,2024-03-01,1\nb,2024-03-12,1\n"
    assert load(table, rest="time: {unit: d, zero: first}").time.tolist() == [1, 0, 0, 3]
    zeros = "time: {unit: d, zero: {a: 2024-03-01, b: 2024-03-08}}"
    (tmp_path / "u.csv").write_text(
        "Experiment;Date;u (mg)\na;2024-02-28;0,5\nb;2024-03-08;0\nb;2024-03-10;4\n"
    )
    model = "model: {states: {x: 0}, odes: {x: u}, inputs: {u: u.csv}}\n"
    assert load(table, rest=zeros, model=model).time.tolist() == [1, 1, 0, 4]
    frame = dynspec.load(tmp_path / "spec.yaml").simulate([2])
    assert frame.x.tolist() == pytest.approx([1, 4], rel=1e-5)
    with pytest.raises(dynspec.SpecError, match="'zero: first' is unclear"):
        load(table, rest="time: {unit: d, zero: first}", model=model)


def test_units_of_time_are_converted_and_others_must_agree(load, write):
    assert load("Time (min),x\n90,1", rest="time: h").time.tolist() == [1.5]
    write("time (hours),x (µg)\n1,1", "a.csv")
    for header, message in (("time (min),x", "'time' is in min here"), ("time,x (mg)", "is in mg here")):
        write(f"{header}\n1,1", "b.csv")
        with pytest.raises(dynspec.SpecError, match=message):
            dynspec.load(write(MODEL + "data: [a.csv, b.csv]"))
    write("Time [h],x (ug)\n1,1", "b.csv")
    assert len(dynspec.load(write(MODEL + "data: [a.csv, b.csv]")).symbolic.measurements) == 2


@pytest.mark.parametrize(
    ("table", "entry", "expected"),
    [
        ("x|<=0,5|≤ 2|≥9|> 8", "", [(-1, 0.5), (-1, 2), (1, 9), (1, 8)]),
        ("x|BLQ (<0.5)|<LOQ (0.25)|blq<2", "", [(-1, 0.5), (-1, 0.25), (-1, 2)]),
        ("x|BLQ|< LLOQ|0|0.5", "lloq: 0.5", [(-1, 0.5)] * 3 + [(0, 0.5)]),
        ("x|n.d.|>ULOQ", "lod: 0.1, uloq: 9", [(-1, 0.1), (1, 9)]),
        ("x|ND|-999.0|3", "missing: [nd, -999]", [(0, 3)]),
        ("x;LLOQ|BQL;2|BQL;", "lloq: 1", [(-1, 2), (-1, 1)]),
        ("x;y;y_loq|BLQ;BLQ;3", "lloq: {x: 2}", [(-1, 2), (-1, 3)]),
        ("observable;value|y;BLQ|X;BLQ", "lloq: {x: 2, y: 3}", [(-1, 2), (-1, 3)]),
        ("x;BLQ|.;1|4;0", "lloq: 2", [(-1, 2), (0, 4)]),
        ("x;CENS|2;1|4;0|9;-1", "", [(-1, 2), (0, 4), (1, 9)]),
        ("x|1,234|5", "decimal: point", [(0, 1234), (0, 5)]),
        ("x|1,234|1.000", "decimal: comma", [(0, 1.234), (0, 1000)]),
    ],
)  # fmt: skip
def test_values(load, table, entry, expected):
    header, *rows = table.split("|")
    data = load("\n".join([f"time;{header}", *(f"1;{row}" for row in rows)]), entry)
    assert list(zip(data.censoring.tolist(), data.value.tolist(), strict=True)) == expected


def test_names_that_look_like_something_else(load):
    table = "observable,time,value\nx,0,1\ny,0,2\ntotal,0,3"
    assert sorted(load(table, rest="observables: {x: x, y: y, total: x + y}").value) == [1, 2, 3]
    assert load("experiment,time,x\nND,0,1\nND,1,0", "missing: [ND, 0]").experiment.tolist() == ["ND"]


def test_an_included_limit_of_counts(load):
    data = load("time,x\n1,<=5\n1,<5\n1,≥5", rest="observables: {x: {formula: x, noise: poisson}}")
    assert data.value.tolist() == [6, 5, 4]


def test_a_workbooks_numbers_stay_numbers_beside_typed_commas(load):
    rows = [["experiment", "time", "x"], ["a", 1, "<0,05"], [None, 2, 1.234], ["b", 1, 2]]
    data = load(workbook(["A2:A3"], a=rows))
    assert (data.value.tolist(), data.experiment.tolist()) == ([0.05, 1.234, 2], ["a", "a", "b"])


@pytest.mark.parametrize(
    ("content", "rest", "line", "message"),
    [
        ("time,x\n2024-03-01,1", "", 2, "is a date or a clock time"),
        ("time,x\n01/02/2024,1\n03/02/2024,1", H, 2, "could be day-first or month-first"),
        ("time,x\n13/02/2024,1\n02/14/2024,1", H, 3, "is not day-first"),
        ("time,x\n2024-03-01,1\n2024-02-30,1", H, 3, "not a number or a date"),
        ("time,x\n2024-03-01,1\n5,1", H, 3, "not a number or a date"),
        ("time,x\n09:00:00,1", H, 2, "lacks a date"),
        ("time,x\n2024-03-02 08:00Z,1", H, 4, "lacks a time zone"),
        ("time,x\n1:30,1", "time: {unit: h, zero: first}", 2, "or minutes and seconds"),
        ("time,x\n20:00:00,1\n09:00:00,1", "time: {unit: h, zero: 8:00:00}", 3, "could be the next day"),
        ("time,x\n45352.5,1", H, 1, "numbers for dates"),
        ("date,x\n20240301,1", "", 1, "numbers, not dates"),
        ("time,x\n30 min,1", "", 2, "the model has none"),
        ("time,x\n30 min,1\n2,1", "time: h", 3, "has no unit"),
        ("time (a.u.),x\n1,1", "time: h", 1, "not a known unit"),
        ("time,x\n1,2\n2,BLQ", "", 3, "limit that is not stated"),
        ("time,x\n1,ND", "", 2, "missing: ND"),
        ("time,x\n1,<", "", 2, "is not a number"),
        ("time,x\n1,1_5", "", 2, "is not a number"),
        ("time;x\n1;950\n2;1.200", "", 3, "thousands separator"),
        ('time,x\n1,0.5\n2,"1,200"', "", 3, "thousands separator"),
        ("time,x (log10)\n1,2", "", 1, "matches nothing"),
        ("time,x (mg),x (mol)\n1,2,3", "", 1, "could both be 'x'"),
        ("time,x (mg),x_sd (%)\n1,2,3", "", 1, "is in % here"),
        ('time,x,cell\n1,2,"\n2,3,b\n3,4,"\n4,5,c', "", 2, "a quote opens"),
        ('time,x,cell\n1,2,a\n2,3,"b', "", 3, "a quote opens"),
        ("time,x\n1,2\n\ntime,x,y\n1,2,3", "", 4, "3 cells"),
        (workbook(a=[["time", "x"], [1, 2]], b=[["time", "x"], [1, 3]]), "", None, "several sheets"),
        (workbook(a=[["time", "x"], [1, 2], [2, "=B2*2"]]), "", 3, "has not been computed"),
        (workbook(a=[["time", "x"], [1, "#DIV/0!"]]), "", 2, "spreadsheet's error"),
        (workbook(a=[["time", "x"], [1, datetime.date(2024, 5, 1)]]), "", 2, "is a date"),
        (workbook(a=[["time", "x"], [1, 2]])[:900], "", None, "cannot read the workbook"),
    ],
    ids=lambda each: each[:24] if isinstance(each, str) else "",
)
def test_what_is_unclear_is_refused(load, content, rest, line, message):
    with pytest.raises(dynspec.SpecError) as raised:
        load(content, rest=rest)
    first = raised.value.mistakes[0]
    assert message in str(first) and first.location.line == line and first.remedy


def test_one_workbook_with_decimal_commas_holds_a_petab_problem(tmp_path, write):
    spec = write(MODEL.replace("{k: 1}", "{k: {value: 0.5, bounds: [0.1, 2]}}") + (
        "observables: {o: {formula: x, noise: normal(0.25)}}\n"
        "experiments: {a: {set: {x: 1.5}}, b: {set: {x: 2.5}}}\ndata: d.csv"
    ))  # fmt: skip
    write("experiment,time,o\na,0.5,1.25\nb,1,0.75", "d.csv")
    problem = dynspec.load(spec)
    problem.export("petab", tmp_path / "petab")
    (manifest,) = (tmp_path / "petab").glob("*.yaml")
    text, sheets = manifest.read_text(), {}
    for index, path in enumerate((tmp_path / "petab").glob("*.tsv")):
        sheets[f"s{index}"] = [line.replace(".", ",").split("\t") for line in path.read_text().splitlines()]
        text = text.replace(path.name, "tables\\all.xlsx")
    (tmp_path / "petab/tables").mkdir()
    (tmp_path / "petab/tables/all.xlsx").write_bytes(workbook(**sheets))
    manifest.write_text(text)
    assert dynspec.load(manifest).evaluate()["nllh"] == pytest.approx(problem.evaluate()["nllh"])


@pytest.mark.parametrize(
    "table", ["Parameter;Value\nk;0,5", "K (1/h)\n0.5", "parameterId,estimate,nominalValue\nk,1,0.5"]
)
def test_parameter_values_from_a_table(write, table):
    assert read_values(write(table, "at.csv"), dynspec.load(write(MODEL)).symbolic) == {"k": 0.5}


def random_rows(rng):
    def value():
        number = round(rng.uniform(0.1, 1) * 10 ** rng.randint(-2, 4), rng.choice([0, 1, 2, 4, 6]))
        return rng.choice([number, number, number, -number, None, (number, -1), (number, 1)])

    names = ["Wild type", "Müller; 2", 'the "µ", b']
    rows = [[rng.choice(names), quarter / 4, value(), value()] for quarter in rng.sample(range(400), 12)]
    return [[names[0], 0.25, 0.5, 1.5], *rows]


def saved_somehow(rng, rows):
    """The file, and what the spec must say about it."""
    mark, blank = rng.choice(".,"), rng.choice(["", "NA", "n/a", "NaN", "-", "#N/A"])
    is_book = rng.random() < 0.25
    dates = rng.choice([None, None, "%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%b %d, %Y %I:%M %p"])
    scale = 1 if dates else rng.choice([1, 60])

    def cell(value):
        if isinstance(value, tuple):
            return "<>"[value[1] > 0] + rng.choice(["", " ", "="]) + f"{value[0]:.6f}".replace(".", mark)
        return blank if value is None else value if is_book else f" {value}".replace(".", mark)

    def time(hours):
        moment = START + datetime.timedelta(hours=hours)
        return cell(hours * scale) if not dates else moment if is_book else moment.strftime(dates)

    case, unit = rng.choice([str.lower, str.upper, str.title]), rng.choice(["", " (ng/mL)", " [mM] "])
    header = [case("experiment "), case("time") + " (min)" * (scale == 60), case("x") + unit, case("y")]
    body = [
        [unicodedata.normalize(rng.choice(["NFC", "NFD"]), n), time(t), cell(x), cell(y)]
        for n, t, x, y in rows
    ]
    order, counter = rng.sample(range(4), 4), rng.choice([None, "", "#", "Index"])
    rng.shuffle(body)
    grid = [[row[i] for i in order] for row in (header, *body)]
    grid = grid if counter is None else [[i or counter, *row] for i, row in enumerate(grid)]
    grid.insert(rng.randrange(1, len(grid)), rng.choice([[], ["", ""]]))
    grid = rng.choice([[], [["Time course, run 2"], []], [["Date", "1.3.2024"], ["Time", "10:32"]]]) + grid
    spec = "time: {unit: h, zero: 2024-03-12 08:00, dates: day-first}"
    if is_book:
        return workbook(notes=[["Read me"]], data=grid), spec
    separator, text = rng.choice(",;\t|"), io.StringIO()
    text.write(rng.choice(["", "", f"sep={separator}\n"]))
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n", "\r"])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(grid)
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    content = unicodedata.normalize("NFC", text.getvalue()) if encoding == "cp1252" else text.getvalue()
    return content.encode(encoding), spec


def in_order(data):
    columns = data.experiment, data.observable, data.time, data.value, data.censoring
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def test_any_table_in_any_dialect_holds_the_same_measurements(load):
    for seed in range(200):
        rows = random_rows(rng := random.Random(seed))
        expected = [
            (name, observable, time, *(value if isinstance(value, tuple) else (value, 0)))
            for name, time, *values in rows
            for observable, value in zip("xy", values, strict=True)
            if value is not None
        ]  # fmt: skip
        content, spec = saved_somehow(rng, rows)
        assert in_order(load(content, rest=spec)) == sorted(expected), seed


def test_any_damage_to_a_table_gives_measurements_or_mistakes(load):
    pieces = [
        *',;\t"\n#<(.:-/ 09',
        "time",
        "sep=",
        "BLQ",
        "date",
        "inf",
        "1e999",
        "²",
        "99:99",
        "2024-03-01",
        " h",
    ]
    outcomes = set()
    for seed in range(250):
        rng = random.Random(seed)
        text = list(
            rng.choice(["time,x,sd\n1,2,1\n3,<4,1\n", "date;time;x\n1.3.2024;9:00;1,5\n13.3.2024;9:00;2"])
        )
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 3)] = [rng.choice(pieces)]
        try:
            outcomes.add(bool(np.isfinite(load("".join(text), rest=H).value).all()))
        except dynspec.SpecError as error:
            outcomes.add(
                "refused" if all(each.location and each.remedy for each in error.mistakes) else error
            )
    assert outcomes == {True, "refused"}


def test_a_packed_workbook_under_any_name(write, tmp_path):
    (tmp_path / "d.XLS.gz").write_bytes(gzip.compress(workbook(a=[["time", "x"], [1, 2]])))
    assert dynspec.load(write(MODEL + "data: d.XLS.gz")).symbolic.measurements.value.tolist() == [2]

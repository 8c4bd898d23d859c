"""Synthetic inputs at and past the limits. As a script, it tries them all under a cap on memory and CPU time."""

import gzip
import json
import resource
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import sbml_text as xml
import tifffile

import dynspec
from dynspec.api import LoadedProblem
from dynspec.runs.tasks import load_with_tasks

SPARE_BYTES, SECONDS = 512 << 20, 20  # for each input
TERMS, BEYOND, NO_VALUE = "over 1,000,000 terms or 200 levels", "a number beyond 1e308", "failed at time 0"
MANY = {f"p{n}": {"value": 1, "bounds": [0.1, 9]} for n in range(700)}


def spec(rate="-x", parameters=(), rest=(), **model):
    """JSON is YAML."""
    model = {"states": {"x": 1}, "odes": {"x": rate}, **model}
    return {
        "spec.yaml": json.dumps({"model": model, "parameters": {"k": 2, **dict(parameters)}, **dict(rest)})
    }


def task(kind, rate="-x", **options):
    return spec(rate, MANY, {"data": "data.csv", "tasks": [{kind: options}]})


def nested(levels, shape, core="x"):
    for _ in range(levels):
        core = shape.replace("@", core)
    return core


def chain(length, shape, first="x", key="a{}"):
    """In `shape`, @ is the one before."""
    return {key.format(n): shape.replace("@", f"a{n - 1}") if n else first for n in range(length + 1)}


def functions(length, shape, first):
    return chain(length, shape, first, "a{}(u)")


def sbml(rate, *more, after=""):
    return {"model.xml": xml.sbml(xml.parameter("x", 1), xml.rate("x", rate), *more, after=after)}


def rules(formulas):
    return [
        each for name, text in formulas.items() for each in (xml.parameter(name), xml.assigned(name, text))
    ]


def submodels(levels, parameters):
    def two_of(n):
        both = "".join(f'<comp:submodel comp:id="{id}" comp:modelRef="m{n}"/>' for id in "ab")
        return f"<comp:listOfSubmodels>{both}</comp:listOfSubmodels>"

    own = "".join(xml.parameter(f"p{n}", 1) for n in range(parameters))
    bodies = [f"<listOfParameters>{own}</listOfParameters>", *map(two_of, range(levels))]
    models = "".join(
        f'<comp:modelDefinition id="m{n}">{b}</comp:modelDefinition>' for n, b in enumerate(bodies)
    )
    return sbml(
        "1", two_of(levels), after=f"<comp:listOfModelDefinitions>{models}</comp:listOfModelDefinitions>"
    )


def long_sum(operands):
    terms = f"<apply><plus/>{'<ci>x</ci>' * operands}</apply>"
    return {"model.xml": sbml("x")["model.xml"].replace("<ci> x </ci>", terms)}


def petab(formula):
    return {
        "problem.yaml": "format_version: 1\nparameter_file: p.tsv\nproblems:\n- {sbml_files: [model.xml], "
        "condition_files: [c.tsv], observable_files: [o.tsv], measurement_files: [m.tsv]}",
        **sbml("-x"),
        "p.tsv": "parameterId\tparameterScale\tlowerBound\tupperBound\tnominalValue\testimate\nk\tlin\t0\t9\t1\t1",
        "c.tsv": "conditionId\nc",
        "o.tsv": f"observableId\tobservableFormula\tnoiseFormula\ny\t{formula}\tk",
        "m.tsv": "observableId\tsimulationConditionId\ttime\tmeasurement\ny\tc\t1\t1",
    }


def sparse_file(size):
    def write(path):
        with path.open("wb") as stream:
            stream.truncate(size)

    return write


def zipped(name, start, mebibytes, claimed=None):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(name, start + b" " * (mebibytes << 20))
            archive.getinfo(name).file_size = claimed or archive.getinfo(name).file_size

    return write


def movie(name, write):
    return spec(space={}, rest={"data": [{"file": name, "dt": 1}]}) | {name: write}


def tiff(description):
    return movie(
        "m.tif", lambda path: tifffile.imwrite(path, np.ones((8, 8)), description=description, metadata=None)
    )


def npy(path):
    with path.open("wb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": "<f8", "fortran_order": False, "shape": (10**5,) * 3}
        )


def doses(entries, count):
    return spec(
        rest={
            "experiments": {
                "e": {"schedule": [{"at": 0, "every": 1, "count": count, "add": {"x": 1}}] * entries}
            }
        }
    )


def aliases(levels):
    lines = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x' * 50] * 9)}]" for n in range(levels))
    return {"spec.yaml": "\n".join(lines)}


def squared(times):
    change = {"at": 0, "every": 1e-3, "count": times, "set": {"k": "3 * k^2"}}
    return spec("k", rest={"experiments": {"e": {"schedule": [change]}}})


# Name: (its files, of which the first is loaded; a part of the message, or the rate of x at the start).
CASES = {
    "a large YAML file": ({"spec.yaml": sparse_file(17 << 20)}, "larger than 16 MiB"),
    "a large SBML file": ({"model.xml": sparse_file(257 << 20)}, "larger than 256 MiB"),
    "a large table": (spec(rest={"data": "d.csv"}) | {"d.csv": sparse_file(2 << 30)}, "larger than 1024 MiB"),
    "gzip that expands": (
        spec(rest={"data": "d.csv.gz"})
        | {"d.csv.gz": lambda path: path.write_bytes(gzip.compress(bytes(1 << 20)) * 1025)},
        "larger than 1024 MiB",
    ),
    "a workbook that expands": (
        spec(rest={"data": "d.xlsx"}) | {"d.xlsx": zipped("xl/workbook.xml", b"", 1, 2 << 30)},
        "expands to more than 1024 MiB",
    ),
    "an archive that expands": ({"a.omex": zipped("s.yaml", b"", 1, 5 << 30)}, "expands to more than"),
    "a large spec in an archive": ({"a.omex": zipped("s.yaml", b"dynspec: 1", 20)}, "larger than 16 MiB"),
    "an array that is not there": (movie("m.npy", npy), "cut short"),
    "ImageJ frames that are not there": (tiff("ImageJ=1.11a\nframes=1000000000\n"), "over 10,000,000 pages"),
    "OME frames that are not there": (
        tiff('<OME><Pixels SizeT="1000000000"/></OME>'),
        "over 10,000,000 pages",
    ),
    "deep YAML": ({"spec.yaml": "[" * 60 + "]" * 60}, "over 50 levels"),
    "aliases of aliases": (aliases(12), "with its aliases written out"),
    "aliases of a long text": (
        {"spec.yaml": f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 999}]"},
        "values or 16 MiB",
    ),
    "a spec that extends itself": ({"spec.yaml": "extends: spec.yaml"}, "over 20 files"),
    "a flood of mistakes": (spec("+".join(f"q{n}" for n in range(5000))), "stops after 200 mistakes"),
    "a long formula": (spec("x+" * 500_000 + "x"), "longer than 1,000,000 characters"),
    "a deep formula": (spec(nested(101, "sin(@)")), "over 100 levels"),
    "a formula that is just not too deep": (spec(nested(100, "tanh(@)", "0 * x")), 0),
    "calls that are just not too deep": (spec(nested(99, "tanh(99 + @)")), 1),
    "definitions that are just not too deep": (spec("a99", define=chain(99, "cos(1e-9 * @)")), 1),
    "a chain of other names": (spec("a2000", define=chain(2000, "@", "k")), 2),
    "a long sum of fractions": (spec("+".join(f"1/{10**9 - n}" for n in range(1000))), 1e-6),
    "a long condition": (spec(" or ".join(f"k < {n}" for n in range(300))), 1),
    "a long maximum": (spec(f"max({', '.join(f'k * {n}' for n in range(70))})"), 138),
    "a long product": (spec("*".join(f"(1 + x * {n}e-12)" for n in range(300))), 1),
    "a power of a sum": (spec("1 / tanh(1 + cosh((x + k + time - 3)^64) + 99)^0.5"), 1),
    "powers of one number": (spec("2.5^(x + 1) * 2.5^-x"), 2.5),
    "a long literal": (spec("9" * 500_000), BEYOND),
    "a tower": (spec("9^9^9"), BEYOND),
    "a tower of pi": (spec("sin(pi^pi^pi^pi^pi)"), BEYOND),
    "a tower of factorials": (spec(nested(3, "factorial(@)", "99")), BEYOND),
    "a tower by a logarithm": (spec("exp(999999999 * log(9 * x))"), BEYOND),
    "a tower of small coefficients": (spec(nested(9, "(@)^64", "(x / 9)")), 0),
    "a tower of definitions": (spec("a3", define=chain(3, "9^@", "9")), NO_VALUE),
    "a tower of coefficients": (spec("a9", define=chain(9, "@^64", "9 * x")), NO_VALUE),
    "a tower in a function": (spec("f(9)", functions={"f(u)": "floor(exp(exp(u^u^u)))"}), NO_VALUE),
    "a tower of constants": (spec("a", constants={"b": 999999999, "a": "b^b^b"}), NO_VALUE),
    "a tower of parameters": (spec("k^k^k^k^k^k"), NO_VALUE),
    "a tower by a schedule": (squared(50), "failed at time"),
    "a large factorial": (spec("factorial(a)", define={"a": 999999999}), NO_VALUE),
    "a high power of a negative constant": (spec("a^101 + b^101", define={"a": -1}, constants={"b": -1}), -2),
    "doubling definitions": (spec("a40", define=chain(40, "sin(@) + cos(@)")), TERMS),
    "many uses of a large definition": (
        spec("+".join(f"sin({n} * a17)" for n in range(9)), define=chain(17, "sin(@) + cos(@)")),
        TERMS,
    ),
    "doubling functions": (spec("a30(x)", functions=functions(30, "@(sin(u)) + @(cos(u))", "u")), TERMS),
    "doubling remainders": (spec(nested(90, "mod(@, k)")), TERMS),
    "doubling maxima": (spec(nested(90, "max(k, 1 + @)")), TERMS),
    "PEtab: a long formula": (petab("x+" * 500_000 + "x"), "longer than 1,000,000 characters"),
    "PEtab: a deep formula": (petab(nested(101, "sin(@)")), "over 100 levels"),
    "PEtab: a tower": (petab("9^9^9"), BEYOND),
    "SBML: deep XML": (sbml(nested(450, "sin(@)")), "over 400 levels"),
    "SBML: a deep formula": (sbml(nested(250, "sin(@)")), "over 200 levels"),
    "SBML: a formula that is just not too deep": (sbml(nested(199, "cos(@)")), 0.7390851),
    "SBML: a long sum": (long_sum(200_000), "over 50,000 operands"),
    "SBML: a tower": (sbml("floor(exp(exp(exp(9^(9^9)))))"), NO_VALUE),
    "SBML: a tower of rules": (sbml("a3", *rules(chain(3, "9^@", "9"))), NO_VALUE),
    "SBML: doubling rules": (sbml("a40", *rules(chain(40, "sin(@) + cos(@)"))), TERMS),
    "SBML: doubling maxima": (sbml(nested(60, "max(2, 1 + @)")), TERMS),
    "SBML: doubling functions": (
        sbml(
            "a30(x)",
            *(xml.function(n, f"lambda(u, {f})") for n, f in chain(30, "@(sin(u)) + @(cos(u))", "u").items()),
        ),
        TERMS,
    ),
    "SBML: doubling submodels": (submodels(20, 1), "over 2,000 submodels"),
    "SBML: large submodels": (submodels(8, 4000), "over 1,000,000 elements"),
    "a long schedule": (doses(1, 10**12), "over 100,000 times"),
    "many long schedules": (doses(50, 100_000), "over 2,000,000 changes"),
    "a large coefficient": (
        spec(reactions={"r": {"equation": f"{'9' * 99_999} x ->", "rate": 1}}),
        "coefficient",
    ),
    "a long equation": (
        spec(reactions={"r": {"equation": f"{'9' * 99_999} {'-' * 99_999} ->", "rate": 1}}),
        "cannot read",
    ),
    "many copies of parameters": (
        spec(
            parameters={name: {"value": 1, "per": "experiment"} for name in MANY},
            rest={"experiments": {f"e{n}": {} for n in range(2000)}},
        ),
        "over 1,000,000 parameters",
    ),
    "a large grid": (spec(space={"shape": [10**5, 10**5]}), "16,777,216 cells"),
    "a large network": (
        {"spec.yaml": json.dumps({"model": {"network": {name: {} for name in MANY}}})},
        "200 nodes",
    ),
    "many sites": (
        {"spec.yaml": "model: {network: {a: {}, b: {activators: a, sites: 99999}}}"},
        "less than or equal to 2",
    ),
    "many times": (task("simulate", times="0:1:1e12"), "10,000,000"),
    "a large scan": (task("simulate", scan=dict.fromkeys(MANY, "1:2:1e7")), "the limit is 50,000,000"),
    "a large ensemble": (
        spec(
            odes={},
            dynamics="jump",
            reactions={"r": {"equation": "x ->", "mass_action": 1}},
            rest={"tasks": [{"simulate": {"trajectories": 10**12}}]},
        ),
        "the limit is 50,000,000",
    ),
    "many draws": (task("sample", draws=10**7), "over 50,000,000 numbers"),
    "many particles": (task("abc", population=10**6), "over 500,000,000 numbers"),
    "many models": (
        task("select", "+".join(MANY), terms=list(MANY)[:60], search="exhaustive", criterion="AIC"),
        "over a trillion",
    ),
    "a large library": (
        task("discover", "unknown", library=[{"polynomial": 20, "of": list(MANY)}]),
        "limit is 500",
    ),
}


def outcome(files, folder):
    """The message, or how fast x changes at the start."""
    folder.mkdir()
    for name, content in {"data.csv": "time,x\n1,1\n2,1\n", **files}.items():
        content(folder / name) if callable(content) else (folder / name).write_text(content)
    try:
        problem = LoadedProblem(load_with_tasks(folder / next(iter(files)))[0])
        x = problem.simulate([1e-6, 0.1], ["x"]).x
    except (dynspec.SpecError, dynspec.SolveError) as error:
        return str(error)
    return (x[0] - 1) / 1e-6


def main(folder):
    for name, files in {"spec": spec(), "sbml": sbml("1")}.items():  # the solver may have to be compiled
        outcome(files, folder / name)
    for index, (name, (files, _)) in enumerate(CASES.items()):
        in_use, began = (
            int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize(),
            time.process_time(),
        )
        for kind, cap in (
            (resource.RLIMIT_AS, in_use + SPARE_BYTES),
            (resource.RLIMIT_CPU, int(began) + SECONDS),
        ):
            resource.setrlimit(kind, (cap, resource.getrlimit(kind)[1]))
        found = outcome(files, folder / str(index))
        print(json.dumps([name, found, round(time.process_time() - began, 2)]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Install dynspec without extras, outside the checkout, and use it as someone who cannot write to the package.

`wheel` is built from the working tree, and `git` is the last commit. `lowest` is the wheel with each
dependency at its lower bound, for the oldest Python that is supported. This needs a package index.
Mode bits do not bind root, so root runs the product as `nobody`, who must be able to run `--python`.
"""

import argparse
import hashlib
import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROUTES = ("wheel", "git", "lowest")
# An index may have only the source of these. They are pure Python, which is checked.
FROM_SOURCE = ("fides", "flowio", "pyscat")
NOBODY = pwd.getpwnam("nobody")
AS_USER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []} if os.getuid() == 0 else {}
COUNTS = "{file: counts.csv, cells: {counts: {markers: {E: [a], I: [], M: [b]}}}}"
NEEDING_EXTRAS = {
    "amici": ("simulate", "influenza.yaml", "--times", "1", "--engine", "amici"),
    "scanpy": ("run", "transition.yaml", "--set", f"data={COUNTS}"),
    "distributed": ("run", "influenza.yaml", "--scheduler", "unused"),
}


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)


def users_folder(path):
    path.mkdir(exist_ok=True)
    if AS_USER:
        os.chown(path, NOBODY.pw_uid, NOBODY.pw_gid)
    return path


class Install:
    """The installs in one `scratch` have the same user, and so the same cache."""

    def __init__(self, scratch, route, python):
        self.route, self.home = route, users_folder(scratch / "home")
        self.venv, self.work = scratch / f"{route} é", users_folder(self.home / f"{route} étude")
        self.python = self.venv / "bin" / "python"
        source = f"dynspec @ git+{ROOT.as_uri()}" if route == "git" else next(scratch.glob("*.whl"))
        # Only what is asked for by name is taken at its lower bound.
        lowest = ["--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml"] if route == "lowest" else []
        built = [f"--no-binary={name}" for name in (*FROM_SOURCE, *["dynspec"] * (route == "git"))]
        uv("venv", "--python", python, self.venv)
        uv("pip", "install", "--python", self.python, "--only-binary=:all:", *built, *lowest, source)
        (self.package,) = self.venv.glob("lib/*/site-packages/dynspec")
        for folder in (self.package, *filter(Path.is_dir, self.package.rglob("*"))):
            folder.chmod(0o555)
        self.installed = self.contents()

    def contents(self):
        files = self.package.rglob("*")
        return {path: path.is_dir() or hashlib.sha256(path.read_bytes()).digest() for path in files}

    def call(self, program, *arguments, status=0, **variables):
        """Gives its output and its messages. The PATH has no compiler on it."""
        usual = {"HOME": self.home, "PATH": self.python.parent, "LANG": "C.UTF-8", "OMP_NUM_THREADS": "1"}
        usual["PYTHONPYCACHEPREFIX"] = self.home / "bytecode"  # uv writes none as it installs
        done = subprocess.run(
            [self.python.with_name(program), *arguments],
            cwd=self.work,
            env=usual | variables,
            capture_output=True,
            text=True,
            timeout=1800,
            **AS_USER,
        )
        assert done.returncode == status, f"{arguments} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        return done.stdout, done.stderr


def nothing_was_compiled_to_install(install):
    for name in FROM_SOURCE:
        (about,) = (path for path in install.package.parent.glob("*.dist-info") if name in path.name.lower())
        assert "py3-none-any" in (about / "WHEEL").read_text(), name


def the_package_cannot_be_written(install):
    _, said = install.call("python", "-c", "import dynspec; open(dynspec.__file__ + '~', 'w')", status=1)
    assert "PermissionError" in said and str(install.package) in said, said


def new_and_run(install):
    install.call("dynspec", "new")
    _, said = install.call("dynspec", "run", "influenza.yaml", "--out", "first run", "--workers", "1")
    assert "Warning" not in said, said
    result = json.loads((install.work / "first run" / "result.json").read_bytes())
    fit, profile, sample = result["tasks"]
    low, high = sample["posterior"]["beta"]["q05"], sample["posterior"]["beta"]["q95"]
    assert fit["converged"] and profile["intervals"] and 1.5 < low < fit["parameters"]["beta"] < high < 2.1
    assert "image/svg" in (install.work / "first run" / "report.html").read_text("utf-8")


def every_dependency_works(install):
    tour = shutil.copy(Path(__file__).with_name("installation_tour.py"), install.work)
    install.call("python", tour)


def a_missing_extra_gives_its_command(install):
    for template in ("lynx_hare", "transition"):
        install.call("dynspec", "new", template)
    (install.work / "counts.csv").write_text("cell,a,b\none,1,2\ntwo,3,4\n")
    uv("pip", "uninstall", "--python", install.python, "distributed")  # pyABC brings it along
    for package, arguments in NEEDING_EXTRAS.items():
        _, said = install.call("dynspec", *arguments, status=2)
        (line,) = (line for line in said.splitlines() if "pip install" in line)
        assert f'"{package}>=' in line and "Traceback" not in said, said


def an_unwritable_cache_gives_the_result(install):
    arguments = ("dynspec", "simulate", "influenza.yaml", "--times", "0:14:3")
    expected, _ = install.call(*arguments)
    filled = shutil.copytree(install.home / ".cache" / "dynspec", install.venv / "cache")
    for folder in (filled, *filled.glob("*/")):
        folder.chmod(0o555)
    assert install.call(*arguments, DYNSPEC_CACHE=filled) == (expected, "")
    result, said = install.call(*arguments, DYNSPEC_CACHE=install.package / "cache")
    assert result == expected and "cannot be written. Set DYNSPEC_CACHE" in said, said


def the_package_is_unchanged(install):
    assert install.contents() == install.installed


def checks_of(route):
    further = {
        "wheel": (every_dependency_works, an_unwritable_cache_gives_the_result),
        "lowest": (every_dependency_works,),
    }
    return (
        nothing_was_compiled_to_install,
        the_package_cannot_be_written,
        new_and_run,
        *further.get(route, ()),
        *([] if route == "lowest" else [a_missing_extra_gives_its_command]),
        the_package_is_unchanged,
    )


def passes(check, install):
    before, failure = sum(os.times()[2:4]), ""
    try:
        check(install)
    except AssertionError as error:
        failure = f"\n{error}"
    seconds, name = sum(os.times()[2:4]) - before, check.__name__.replace("_", " ")
    print(
        f"| {install.route} | {name} | {'FAILED' if failure else 'passed'} | {seconds:.0f} |{failure}",
        flush=True,
    )
    return not failure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=ROUTES)
    arguments = parser.parse_args()
    try:
        subprocess.run([arguments.python, "--version"], check=True, cwd="/", **AS_USER)
    except PermissionError:
        print(f"Skipped: the user nobody cannot run {arguments.python}. Name another with --python.")
        return 0
    print("\n| Route | Check | Result | CPU s |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as name:
        (scratch := Path(name)).chmod(0o755)
        uv("build", ROOT, "--out-dir", scratch)
        installs = (Install(scratch, route, arguments.python) for route in arguments.routes)
        outcomes = [passes(check, install) for install in installs for check in checks_of(install.route)]
    return not all(outcomes)


if __name__ == "__main__":
    sys.exit(main())

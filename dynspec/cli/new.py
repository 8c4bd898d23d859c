"""dynspec new"""

import argparse
import re
import shlex
from pathlib import Path

import dynspec
from dynspec.cli import DONE

_SCHEMA = "dynspec.schema.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "template",
        metavar="TEMPLATE",
        nargs="?",
        default="influenza",
        help=f"one of: {', '.join(_templates())}; by default, influenza",
    )
    parser.add_argument("--out", metavar="DIR", type=Path, default=Path(), help="by default, this folder")


def main(arguments: argparse.Namespace) -> int:
    from dynspec.problem.errors import Mistakes, bad_input, listing, suggest
    from dynspec.runs.schema import schema_text
    from dynspec.runs.tasks import load_with_tasks

    templates, name = _templates(), arguments.template.removesuffix(".yaml")
    if name not in templates:
        remedy = suggest(name, templates, f"Use one of: {listing(templates, 50)}.")
        raise bad_input(f"there is no template '{name}'", remedy=remedy)
    if arguments.out.is_file():
        raise bad_input(f"'{arguments.out}' is a file", remedy="Give --out a folder.")
    spec, mistakes = arguments.out / templates[name].name, Mistakes()
    copies = {
        arguments.out / source.relative_to(templates[name].parent): _content(source)
        for source in load_with_tasks(templates[name])[0].files
    }
    for target, content in copies.items():
        # Templates may share data, so an identical copy of that is no obstacle.
        is_shared = target != spec and target.is_file() and target.read_bytes() == content
        if (target.exists() or target.is_symlink()) and not is_shared:
            mistakes.add(f"'{target}' exists already", remedy="Move it, or choose another folder with --out.")
    mistakes.raise_if_any()
    copies[arguments.out / _SCHEMA] = schema_text("dynspec").encode()
    for target, content in copies.items():
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as stream:
                stream.write(content)
            print(f"Wrote {target}")
    print(f"Next: dynspec run {shlex.quote(str(spec))}")
    return DONE


def _templates() -> dict[str, Path]:
    package = Path(dynspec.__file__).resolve().parent
    folder = package / "specs" if (package / "specs").is_dir() else package.parent / "specs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def _content(source: Path) -> bytes:
    """A spec's first line then points an editor to the schema beside it."""
    content = source.read_bytes()
    return (
        re.sub(rb"\$schema=\S+", f"$schema={_SCHEMA}".encode(), content)
        if source.suffix == ".yaml"
        else content
    )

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
    """It neither loads the spec nor builds the schema, and so answers at once."""
    templates, name = _templates(), arguments.template.removesuffix(".yaml")
    if name not in templates:
        from dynspec.problem.errors import listing, suggest

        remedy = suggest(name, templates, f"Use one of: {listing(templates, 50)}.")
        raise _refusal([f"there is no template '{name}'"], remedy)
    if arguments.out.is_file():
        raise _refusal([f"'{arguments.out}' is a file"], "Give --out a folder.")
    spec, obstacles = arguments.out / templates[name].name, []
    copies = {arguments.out / source.name: _content(source) for source in files_of(templates[name])}
    for target, content in copies.items():
        # Templates may share data, so an identical copy of that is no obstacle.
        is_shared = target != spec and target.is_file() and target.read_bytes() == content
        if (target.exists() or target.is_symlink()) and not is_shared:
            obstacles.append(f"'{target}' exists already")
    if obstacles:
        raise _refusal(obstacles, "Move it, or choose another folder with --out.")
    copies[arguments.out / _SCHEMA] = (_shipped("schemas") / _SCHEMA).read_bytes()
    for target, content in copies.items():
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as stream:
                stream.write(content)
            print(f"Wrote {target}")
    print(f"Next: dynspec run {shlex.quote(str(spec))}")
    return DONE


def files_of(template: Path) -> list[Path]:
    """It, and the files beside it that stand in it as a value or in a list."""
    text = re.sub(r"#.*", "", template.read_text("utf-8")) if template.suffix == ".yaml" else ""
    named = (template.with_name(name) for name in re.findall(r"[:,\[-] *(\w+\.\w+)(?= *[,\]}\n])", text))
    return [template, *(file for each in named if each.is_file() for file in files_of(each))]


def _refusal(messages: list[str], remedy: str) -> Exception:
    from dynspec.problem.errors import Mistake, SpecError

    return SpecError(*(Mistake(message, None, remedy) for message in messages))


def _shipped(folder: str) -> Path:
    """Inside the package if it was installed, and beside it in a clone."""
    package = Path(dynspec.__file__).resolve().parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def _templates() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_shipped("specs").glob("*.yaml"))}


def _content(source: Path) -> bytes:
    """A spec's first line then points an editor to the schema beside it."""
    content = source.read_bytes()
    return (
        re.sub(rb"\$schema=\S+", f"$schema={_SCHEMA}".encode(), content)
        if source.suffix == ".yaml"
        else content
    )

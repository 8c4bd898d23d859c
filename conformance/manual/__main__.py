"""`python -m conformance.manual [NAME...]`: the example specs whole, and the pages with their slow blocks."""

import sys
import tempfile
import time
import traceback
from pathlib import Path

from conformance.manual import PAGES, TEMPLATES
from conformance.manual.examples import Examples
from conformance.manual.reader import follow


def main():
    failed = []
    print("| Spec or page | Outcome | CPU s |\n|---|---|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        examples, pages = Examples(Path(scratch), whole=True), {page.name: page for page in PAGES}
        for name in sys.argv[1:] or [*TEMPLATES, *pages]:
            started = time.process_time()
            try:
                if name in pages:
                    follow(pages[name], Path(tempfile.mkdtemp(dir=scratch)), examples)
                else:
                    examples.check(name)
            except Exception:
                traceback.print_exc()
                failed.append(name)
            outcome = "FAILED" if name in failed else "passed"
            print(f"| {name} | {outcome} | {time.process_time() - started:.1f} |", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())

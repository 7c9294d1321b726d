"""Runs the installed `veritrace` command."""

import csv
import io
import json

from . import job
from .paths import PREFIX, SANITIZER, environment


def number_or_text(cell):
    if cell.lstrip("-")[:1].isdigit():
        for kind in (int, float):
            try:
                return kind(cell)
            except ValueError:
                pass
    return cell


class Veritrace:
    path = PREFIX / "bin/veritrace"

    def __call__(self, *args, env=None, **options):
        """The Result of `veritrace ARGS`. A status other than 0 fails unless check=False."""
        return job.run([self.path, *args], env=environment(env), **options)

    def limited(self, *args, megabytes, **options):
        """The same, with 1,024 open files and that much address space."""
        # A sanitizer reserves terabytes of addresses.
        memory = "" if SANITIZER else f" -v {megabytes * 1000}"
        return job.run(["bash", "-c", f'ulimit -n 1024{memory} && exec "$@"', "bash", self.path,
                        *args], env=environment(), **options)

    def csv(self, *args, **options):
        """The table's rows as dictionaries, with numbers as int or float."""
        text = self(*args, "--format", "csv", **options).stdout
        return [{column: number_or_text(cell) for column, cell in row.items()}
                for row in csv.DictReader(io.StringIO(text, newline=""))]

    def json(self, *args, **options):
        return json.loads(self(*args, "--format", "json", **options).stdout)

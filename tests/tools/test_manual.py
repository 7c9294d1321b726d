"""The installed manual pages and bash completion agree with --help."""

import re
import shutil
import subprocess

import pytest

from harness import PREFIX

MANUAL = PREFIX / "share/man"


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def programs(veritrace):
    """Maps the words that start each command to the flags in its help."""
    names = re.findall(r"^  (\S+)  ", veritrace("--help").stdout, re.M)
    fronts = [(path.name,) for path in (PREFIX / "bin").iterdir()
              if path.is_symlink() and path.resolve() == veritrace.path]
    return {words: re.findall(r"^  (?:-\w, )?(--[\w-]+)",
                              output(PREFIX / "bin" / words[0], *words[1:], "--help")
                              .partition("\nOptions:\n")[2], re.M)
            for words in [("veritrace", name) for name in names] + fronts}


def terms(page):
    text = page.read_text().replace("\\-", "-")
    return re.findall(r"^\.TP\n\\fB(?:-\w, )?(.*?)\\fR", text, re.M)


def complete(*words):
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_veritrace "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"')
    path = PREFIX / "share/bash-completion/completions" / words[0]
    return output("bash", "-c", script, path, *words).split()


def test_each_command_has_a_page_with_its_flags(programs):
    assert "--logfile-name" in programs["veritrace", "record"]
    for words, flags in programs.items():
        assert terms(MANUAL / "man1" / f"{'-'.join(words)}.1") == flags
    assert sorted(terms(MANUAL / "man1/veritrace.1")) == sorted(words[-1] for words in programs)


def test_each_option_is_in_the_page_of_options(veritrace):
    options = [row["option"] for row in veritrace.csv("options")]
    assert terms(MANUAL / "man5/veritrace.conf.5") == options


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_pages_format_without_warnings():
    pages = sorted(MANUAL.glob("man*/*"))
    result = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", *pages], check=True,
                            capture_output=True, text=True)
    assert result.stderr == ""
    assert "mpirun -n 4 veritrace record ./app" in result.stdout


def test_completion_offers_each_flag(programs):
    for words, flags in programs.items():
        assert complete(*words, "--") == flags


def test_completion_offers_commands_and_values():
    assert complete("veritrace", "rec") == complete("veritrace", "help", "rec") == ["record"]
    assert complete("veritrace", "options", "--format", "") == ["text", "csv", "json"]
    assert complete("veritrace", "options", "--format", "=", "c") == ["csv"]
    assert complete("veritrace", "record", "--logfile-format", "A") == ["ASCII"]
    assert complete("veritrace", "record", "--logfile-name", "") == []

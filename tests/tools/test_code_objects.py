"""AMD samples, tied to a gfx90a code object that clang compiles here."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tools import rocprof
from tools.rocprof import T

SOURCE = Path(__file__).parent / "programs/kernels.cl"
LINES = SOURCE.read_text().splitlines()

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ["clang", "ld.lld", "llvm-objdump"])),
                                reason="clang, lld or llvm is not installed")


def line_of(words):
    return next(number for number, line in enumerate(LINES, 1) if words in line)


def compile_kernels(path, level="-O2"):
    subprocess.run(["clang", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", level,
                    "-g", SOURCE, "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def code(veritrace, tmp_path_factory):
    if not {"YAJL: yes", "libdw: yes"} <= set(veritrace("version").stdout.splitlines()):
        pytest.skip("built without YAJL or libdw")
    return compile_kernels(tmp_path_factory.mktemp("code") / "kernels.co")


def instructions(code, kernel):
    """Pairs of address and text, up to the end of the program."""
    text = subprocess.check_output(["llvm-objdump", f"--disassemble-symbols={kernel}", code],
                                   text=True)
    found = [(int(address, 16), words.strip())
             for words, address in re.findall(r"^\t(.*?)// ([0-9A-F]+):", text, re.M)]
    return found[:[words for _, words in found].index("s_endpgm") + 1]


def write_samples(code, shift=0, noted=True, **options):
    """Three stalled samples of the load, two of the inlined arithmetic and one of the store."""
    def find(kernel, pattern):
        return next(pair for pair in instructions(code, kernel) if re.match(pattern, pair[1]))

    places = [find("scale", "global_load"), find("scale", "v_(fma|mad|mac)"),
              find("fill", "global_store")]
    samples = [rocprof.sample(T + index, places[index][0] - shift, index if noted else -1,
                              "WAITCNT" if index == 0 else None) for index in (0, 0, 0, 1, 1, 2)]
    rocprof.write_json("r.json", rocprof.process(
        kernels=["scale", "fill"], instructions=[(text, "") for _, text in places], shift=shift,
        pc_sample_stochastic=samples, **options))
    return [text for _, text in places]


def lines(veritrace):
    return [(row["count"], row["line"], row["function"], row["inlined"], row["instruction"])
            for row in veritrace.csv("samples", "--view", "instructions", "t.stf")]


def expected(texts):
    return [(3, line_of("the load"), "scale", "", texts[0]),
            (2, line_of("the inlined line"), "scale", "square", texts[1]),
            (1, line_of("the store"), "fill", "", texts[2])]


@pytest.mark.parametrize("shift, prefix", [(0, ""), (0x1000, "2=")])
def test_pcs_get_kernels_lines_and_instructions(veritrace, code, shift, prefix):
    texts = write_samples(code, shift, noted=False)
    result = veritrace("import", "r.json", "--code-object", f"{prefix}{code}", "-o", "t.stf")
    assert result.stderr == ""
    assert lines(veritrace) == expected(texts)


def test_the_trace_outlives_a_code_object_inside_a_program(veritrace, code):
    program = Path("my app").resolve()
    program.write_bytes(bytes(4096) + code.read_bytes() + bytes(100))
    texts = write_samples(code, uri=f"{program.as_uri()}#offset=4096&size={code.stat().st_size}")
    assert veritrace("import", "r.json", "-o", "t.stf").stderr == ""
    program.unlink()
    assert lines(veritrace) == expected(texts)
    rows = veritrace.csv("samples", "--view", "source", "--function", "scale", "t.stf")
    assert [(int(row["address"], 16), row["instruction"]) for row in rows] == instructions(
        code, "scale")
    assert [row["source"] for row in rows if row["count"] == 3] == [
        LINES[line_of("the load") - 1].strip()]
    text = veritrace("samples", "--view", "source", "t.stf").stdout
    assert re.search(r"\nkernels.cl:\d+  float value = in\[i\];.*\n(  .*\n)*"
                     r" +3 +50.0%  0x\w+  global_load.*WAITCNT 3\n", text)
    assert re.search(r"\nkernels.cl:\d+ \(square\)  return x \* x", text)


def test_another_build_is_not_used(veritrace, code):
    other = compile_kernels(Path("other.co").resolve(), "-O0")
    texts = write_samples(code, uri=other.as_uri())
    notes = veritrace("import", "r.json", "--code-object", other, "-o", "t.stf").stderr
    assert "was it rebuilt?" in notes and "other.co is not used" in notes
    assert [(row[1], row[4]) for row in lines(veritrace)] == [("", text) for text in texts]


def test_lines_need_no_disassembler(veritrace, code):
    texts = write_samples(code)
    result = veritrace("import", "r.json", "--code-object", code, "-o", "t.stf",
                       env={"LLVM_OBJDUMP": "false"})
    assert "only the sampled instructions are listed" in result.stderr
    assert lines(veritrace) == expected(texts)


def test_moved_sources_are_found(veritrace):
    rocprof.write_csv("s.csv", [rocprof.SAMPLE_COLUMNS,
                                rocprof.sample_row(T, "s_nop 0", "/gone/programs/kernels.cl:3")])
    veritrace("import", "s.csv", "-o", "t.stf")
    assert "cannot read the source file" in veritrace("samples", "--view", "source", "t.stf").stderr
    assert LINES[2].strip() in veritrace("samples", "--view", "source", "--source-dir",
                                         SOURCE.parents[1], "t.stf").stdout


def test_useless_code_objects_are_named(veritrace, code):
    rocprof.write_csv("s.csv", [rocprof.SAMPLE_COLUMNS, rocprof.sample_row(T, "s_nop 0", "")])
    for path, status, cause in [(code, 0, "only rocprofv3's JSON holds them"),
                                ("s.csv", 1, "not an ELF file"), ("absent", 1, "No such file"),
                                (veritrace.path, 1, "not a code object for an AMD GPU")]:
        result = veritrace("import", "s.csv", "--code-object", path, "-o", "t.stf", check=False)
        assert result.returncode == status and cause in result.stderr

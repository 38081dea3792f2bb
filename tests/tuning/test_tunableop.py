import json

import pytest

from tests.support import CORPUS, write
from tests.tuning.samples import group, model_file, results_file, tunableop_file

HEAD = "Validator,PT_VERSION,2.6.0\nValidator,GCN_ARCH_NAME,gfx942\n"
CLEAN = HEAD + "Gemm,a,Fast_1,0.25\nGemm,b,Default,1.5e-05\n"


def rows_of(path):
    return [line.removeprefix("Gemm,") for line in path.read_text().splitlines() if not line.startswith("Validator")]


@pytest.mark.parametrize(
    ("files", "options", "kept"),
    [
        ([["k,Slow,10.5"], ["k,Fast,9.25"]], [], "k,Fast,9.25"),
        ([["k,Untimed"], ["k,Zero,0"], ["k,Never,inf"], ["k,Odd,nan"], ["k,Timed,99"]], [], "k,Timed,99"),
        ([["k,Untimed"], ["k,Never,inf"]], [], "k,Untimed"),
        ([["k,Same,3"], ["k,Other,2"], ["k,Same,1"]], [], "k,Same,1"),
        ([["k,Slow,2", "k,Fast,1"]], [], "k,Fast,1"),
        ([["k,Slow,2", "k,Fast,1"]], ["--policy", "first"], "k,Slow,2"),
        ([["k,Fast,1"], ["k,Slow,2"]], ["--policy", "last"], "k,Slow,2"),
        ([["k,A,1", "k,A,1", "k,A,1"], ["k,B,3"], ["k,B,2"]], ["--policy", "majority"], "k,B,2"),
        ([["k,A,2"], ["k,B,1,BLAS_PARAMS: - { M: 1, N: 2 }"]], [], "k,B,1,BLAS_PARAMS: - { M: 1, N: 2 }"),
    ],
)
def test_which_row_wins(tuning, tmp_path, files, options, kept):
    paths = [tunableop_file(tmp_path / f"gpu{n}.csv", *rows) for n, rows in enumerate(files)]
    said = tuning("merge", "out.csv", *paths, *options).err
    assert (tmp_path / "out.csv").read_text() == f"{HEAD}Gemm,{kept}\n"
    assert "1 of 1 keys conflict" in said


@pytest.mark.parametrize("joined", [False, True], ids=["two files", "joined with cat"])
def test_several_validator_sets_are_refused_unless_each_gets_a_file(tuning, refusal, tmp_path, joined):
    old = tunableop_file(tmp_path / "old.csv", "k,Old,2", version="2.3.0")
    new = tunableop_file(tmp_path / "new.csv", "k,New,1")
    inputs = [write(tmp_path / "all.csv", old.read_text() + new.read_text())] if joined else [old, new]
    message = refusal("merge", "out.csv", *inputs)
    assert f"PT_VERSION=2.3.0: 1 entries from {inputs[0]}" in message and "--split" in message
    said = tuning("merge", "out.csv", *inputs, "--split").err
    (other,) = tmp_path.glob("out-*.csv")
    assert ((tmp_path / "out.csv").read_text(), other.read_text()) == (old.read_text(), new.read_text())
    assert other.name in said and "0 of 2 keys conflict" in said


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        "Tuned on Monday\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        CLEAN.replace(",", ", "),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        CLEAN.removeprefix(HEAD) + HEAD,
    ],
    ids=["Windows", "no last line end", "title and padding", "blanks", "quoted", "validators last"],
)
def test_a_file_saved_again_gives_the_clean_one(tuning, tmp_path, saved):
    tuning("merge", "out.csv", write(tmp_path / "in.csv", saved))
    assert (tmp_path / "out.csv").read_text() == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace(",", ";"), "separator is ';'"),
        (CLEAN.removeprefix(HEAD), "no Validator line"),
        (HEAD + "Gemm,k,A,fast\n", "line 3: the time 'fast' is not a number"),
        (HEAD + "Gemm,k,A,0,25\n", "line 3: '25' follows the time"),
        (HEAD + "Gemm,k,,1\n", "line 3: expected op,params,kernel"),
        (HEAD + 'Gemm,"k,A,1\n', "line 3"),
        (CLEAN + "Gemm,k,Gemm_Hipblaslt_12", "line 5 has no line end"),
        (CLEAN + "Gemm,k,A,1", "line 5 has no line end"),
        ("Validator,PT_VERSION,2.3.0\n" + CLEAN, "line 2: PT_VERSION is both 2.3.0 and 2.6.0"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_doubtful_file_is_refused_by_line(refusal, tmp_path, content, cause):
    message = refusal("merge", "out.csv", write(tmp_path / "bad.csv", content))
    assert "bad.csv" in message and cause in message


def test_a_time_that_may_be_cut_does_not_win_by_it(tuning, tmp_path):
    cut = write(tmp_path / "cut.csv", HEAD + "Gemm,k,Slow,0.1")  # of 0.19
    tuning("merge", "out.csv", cut, tunableop_file(tmp_path / "whole.csv", "k,Fast,0.15"))
    assert rows_of(tmp_path / "out.csv") == ["k,Fast,0.15"]


def test_the_two_runtimes_stay_apart(refusal, tmp_path):
    csv, results = tunableop_file(tmp_path / "gpu.csv", "k,A,1"), results_file(tmp_path / "r.json", group({"k": 1}))
    assert "names its kernels" in refusal("embed", "out.onnx", model_file(tmp_path / "model.onnx"), csv)
    assert "keep them apart" in refusal("merge", "out.csv", csv, results)
    assert "merge into CSV" in refusal("merge", "out.json", csv)


def test_pprint_shows_the_rows_that_pytorch_would_take(tuning, tmp_path):
    assert "{'Gemm': {'k': 'A'}}" in tuning("pprint", tunableop_file(tmp_path / "gpu.csv", "k,A,2", "k,B,1")).out


@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
@pytest.mark.full
def test_real_files_of_three_gpus(tuning, tmp_path):
    files = [CORPUS / "tuning" / f"vllm_gfx942_tunableop_results{gpu}.csv" for gpu in (1, 2, 3)]
    assert "109 of 452 keys conflict" in tuning("merge", "out.csv", *files, "--conflicts", "conflicts.jsonl").err
    fastest = {}
    for row in sorted((row for file in files for row in rows_of(file)), key=lambda row: float(row.split(",")[3])):
        fastest.setdefault(tuple(row.split(",")[:2]), row)
    assert sorted(rows_of(tmp_path / "out.csv")) == sorted(fastest.values())
    conflicts = [json.loads(line) for line in (tmp_path / "conflicts.jsonl").read_text().splitlines()]
    first = {tuple(row.split(",")[:2]): row for row in reversed(rows_of(files[0]))}
    keys = [(conflict["op"], conflict["params"]) for conflict in conflicts]
    assert sum(first[key] != fastest[key] for key in keys) == 81  # where the first file's row is a slower one

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchtrail.tuning.groups import Group
from benchtrail.tuning.merging import Merge
from tests.support import CORPUS, write
from tests.tuning.samples import OP, group, model_file, offline_tuning, results_file


def kernels_in(path):
    (only,) = json.loads(path.read_text())
    return only["results"][OP]


@pytest.fixture
def disagreeing(tmp_path):
    tables = {"a.json": {"k": 0, "same": 9}, "b.json": {"k": 2}, "c.json": {"k": 2}, "d.json": {"k": 3, "same": 9}}
    return [results_file(tmp_path / name, group(kernels)).name for name, kernels in tables.items()]


@pytest.mark.parametrize("seed", range(10))
def test_equals_the_real_tool_byte_for_byte(tuning, tmp_path, seed):
    chance = random.Random(seed)

    def any_group():
        made = group({}, chance.choice("AB"), chance.choice(["CUDAExecutionProvider", "ROCMExecutionProvider"]))
        made["validators"] = dict(chance.sample(list(made["validators"].items()), 2))
        ops = chance.sample("pqrs", chance.randrange(4))
        made["results"] = {op: {f"NN_{chance.randrange(9)}": chance.randrange(3) for _ in range(seed)} for op in ops}
        return made | {"comment": "dropped"}

    files = [results_file(tmp_path / f"{n}.json", *(any_group() for _ in range(n % 4))) for n in range(9)]
    offline_tuning("merge", tmp_path / "theirs.json", *files)
    tuning("merge", "ours.json", *files)
    assert (tmp_path / "ours.json").read_bytes() == (tmp_path / "theirs.json").read_bytes()


@pytest.mark.parametrize(("options", "kept"), [([], 0), (["--policy", "last"], 3), (["--policy", "majority"], 2)])
def test_a_policy_settles_conflicts_and_they_are_reported(tuning, tmp_path, disagreeing, options, kept):
    said = tuning("merge", "out.json", *disagreeing, *options, "--conflicts", "conflicts.jsonl").err
    assert kernels_in(tmp_path / "out.json") == {"k": kept, "same": 9}
    assert f"{OP} k: 0 in a.json; 2 in b.json, c.json; 3 in d.json" in said.replace("kept ", "")
    assert f"kept {kept} in" in said and "1 of 2 keys conflict" in said
    conflict = json.loads((tmp_path / "conflicts.jsonl").read_text())
    assert (conflict["op"], conflict["params"], conflict["chosen"]) == (OP, "k", kept)
    assert conflict["candidates"] == [
        {"kernel": 0, "files": ["a.json"]},
        {"kernel": 2, "files": ["b.json", "c.json"]},
        {"kernel": 3, "files": ["d.json"]},
    ]


def test_a_file_named_twice_has_one_vote_and_a_tie_goes_to_the_first(tuning, tmp_path, disagreeing):
    tuning("merge", "out.json", "a.json", "d.json", "./d.json", tmp_path / "d.json", "--policy", "majority")
    assert kernels_in(tmp_path / "out.json")["k"] == 0


def test_the_policy_error_reports_and_writes_no_results(refusal, disagreeing):
    assert "k: 0 in a.json; 2 in b.json, c.json" in refusal("merge", "out.json", *disagreeing, "--policy", "error")


@pytest.mark.parametrize(("policy", "cause"), [("fastest", "hold no timings"), ("best", "is no policy")])
def test_a_policy_that_cannot_apply_is_refused(refusal, disagreeing, policy, cause):
    assert cause in refusal("merge", "out.json", *disagreeing, "--policy", policy)


def test_the_conflicts_file_has_those_that_the_terminal_leaves_out(tuning, tmp_path):
    files = [results_file(tmp_path / f"{n}.json", group({f"k{key}": n for key in range(250)})) for n in range(2)]
    said = tuning("merge", "out.json", *files, "--conflicts", "all.jsonl").err
    assert said.count("Conflict: ") == 200 and "and 50 more" in said
    assert len((tmp_path / "all.jsonl").read_text().splitlines()) == 250


@pytest.mark.parametrize("taken", ["out.json", "a.json", "d.json", "model.onnx"])
def test_the_conflicts_file_replaces_nothing_of_value(refusal, tmp_path, disagreeing, taken):
    model_file(tmp_path / "model.onnx")
    assert taken in refusal("merge", "out.json", "a.json", "b.json", "--conflicts", taken)


@pytest.mark.parametrize(
    "content",
    [json.dumps(group({"k": 1})), "\ufeff" + json.dumps([group({"k": 1})], indent=1).replace("\n", "\r\n")],
    ids=["one group", "BOM and CRLF"],
)
def test_reads_what_the_real_tool_crashes_on(tuning, tmp_path, content):
    tuning("merge", "out.json", write(tmp_path / "in.json", content), write(tmp_path / "none.json", "[]"))
    assert json.loads((tmp_path / "out.json").read_text()) == [group({"k": 1})]


BAD_IDS = ["1", float("nan"), None, 1.5, True, -5, 2**31]


@pytest.mark.parametrize("command", [["merge", "out.json"], ["embed", "out.onnx", "model.onnx"]], ids=lambda c: c[0])
@pytest.mark.parametrize(
    ("content", "place"),
    [
        ("", "is empty"),
        ("null", "not a list of groups"),
        ("{}", 'group 1: "ep" is missing'),
        ("[]\n[]", "line 2, column 1"),
        ("[" * 100_000, ""),
        ('[{"ep": "\\ud800", "validators": {}, "results": {}}]', "surrogate"),
        (json.dumps([group({})]).encode("utf-16"), "save the file as UTF-8"),
        (json.dumps([group({}), {"ep": "E", "results": {}}]), 'group 2: "validators" is missing'),
        (json.dumps([group({}) | {"results": []}]), '"results" is [], not an object'),
        (json.dumps([group({}, device=7)]), "the validator 'DEVICE_MODEL' is 7"),
        *((json.dumps([group({"ok": 1, "k": bad})]), f"'k': the kernel id {json.dumps(bad)} is") for bad in BAD_IDS),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_bad_results_are_refused_by_file_and_place(refusal, tmp_path, command, content, place):
    good = results_file(tmp_path / "out.json", group({"k": 1}))
    model_file(tmp_path / "model.onnx"), model_file(tmp_path / "out.onnx")
    message = refusal(*command, good, write(tmp_path / "bad.json", content))
    assert "bad.json" in message and place in message


def test_a_missing_file_is_named(refusal):
    assert "cannot read absent.json: No such file" in refusal("merge", "out.json", "absent.json")


def test_a_forgotten_output_does_not_overwrite_the_first_input(refusal, tuning, tmp_path, disagreeing):
    assert "The output comes first" in refusal("merge", *disagreeing)
    assert "holds something" in refusal("merge", write(tmp_path / "notes.txt", "mine"), "a.json")
    tuning("merge", "--force", *disagreeing)
    assert kernels_in(tmp_path / "a.json") == {"k": 2, "same": 9}


def test_an_output_can_be_written_again_and_added_to(tuning, tmp_path, disagreeing):
    tuning("merge", "out.json", "b.json")
    tuning("merge", "out.json", "b.json", "a.json")
    tuning("merge", "out.json", "out.json", "d.json", "--policy", "last")
    assert kernels_in(tmp_path / "out.json") == {"k": 3, "same": 9}


def test_no_subcommand_shows_the_help(cli):
    done = cli("tuning", code=2)
    assert all(name in done.stdout + done.stderr for name in ("extract", "embed", "merge", "pprint"))


@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
@pytest.mark.full
def test_real_rocm_results_pass_unchanged(tuning, tmp_path):
    real = CORPUS / "tuning" / "ort_rocm_mi250_olive.json"
    tuning("merge", "out.json", real)
    assert json.loads((tmp_path / "out.json").read_text()) == json.loads(real.read_text())


@given(
    st.lists(st.dictionaries(st.sampled_from("abcd"), st.integers(0, 2), min_size=1), min_size=2, max_size=5),
    st.sampled_from(["first", "last", "majority"]),
)
def test_a_merge_loses_no_key_invents_no_kernel_and_reports_every_conflict(tables, policy):
    groups = [Group("ep", {}, {"op": dict(table)}, str(number)) for number, table in enumerate(tables)]
    votes = {key: [table[key] for table in tables if key in table] for key in set().union(*tables)}
    choose = {"first": lambda v: v[0], "last": lambda v: v[-1], "majority": lambda v: max(v, key=v.count)}[policy]
    merge = Merge(groups, policy)
    assert merge.groups[0].results == {"op": {key: choose(kernels) for key, kernels in votes.items()}}
    assert {conflict.params for conflict in merge.conflicts()} == {key for key in votes if len(set(votes[key])) > 1}
    assert [group.results["op"] for group in groups] == tables

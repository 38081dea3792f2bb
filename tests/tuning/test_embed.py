import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import write
from tests.tuning.samples import (
    EXAMPLES,
    OP,
    contents,
    embedded_in,
    generator,
    group,
    holding,
    model_file,
    offline_tuning,
    results_file,
)

NEW, OLD = group({"k": 1, "new": 2}), group({"k": 5, "old": 6})


@pytest.fixture(autouse=True)
def results(tmp_path):
    return results_file(tmp_path / "r.json", NEW)


def padded(path, size):
    """Grow a model to a size with an unknown field that is a hole in the file."""
    length = size - path.stat().st_size - 7
    with path.open("ab") as file:
        file.write(b"\xfa\x07" + bytes(length >> shift & 0x7F | 0x80 * (shift < 28) for shift in range(0, 35, 7)))
        file.truncate(size)
    return path


@pytest.mark.parametrize("metadata", [[], [("author", "x")], [holding(OLD), ("author", "x")]])
def test_every_command_gives_what_the_real_tool_does(tuning, tmp_path, capsys, metadata):
    model, other = model_file(tmp_path / "m.onnx", *metadata), results_file(tmp_path / "b.json", group({"k": 3}, "B"))
    offline_tuning("embed", "-f", "theirs.onnx", model, "r.json", other)
    offline_tuning("extract", "theirs.onnx", "theirs.json")
    offline_tuning("pprint", "theirs.onnx")
    printed = capsys.readouterr().out
    tuning("embed", "-f", "ours.onnx", model, "r.json", other)
    tuning("extract", "ours.onnx", "ours.json")
    assert embedded_in(tmp_path / "ours.onnx") == [NEW, group({"k": 3}, "B")]
    for suffix in ("onnx", "json"):
        assert Path(f"ours.{suffix}").read_bytes() == Path(f"theirs.{suffix}").read_bytes()
    assert tuning("pprint", "ours.onnx").out == tuning("pprint", "ours.json").out == printed


@pytest.mark.parametrize("metadata", [[holding(OLD)], [("author", "x"), holding(OLD)]], ids=["first", "later"])
def test_results_that_a_model_holds_are_replaced_only_when_asked(refusal, tuning, tmp_path, metadata):
    model = model_file(tmp_path / "m.onnx", *metadata)
    assert "already holds" in refusal("embed", model, model, "r.json")
    assert "already holds" in refusal("embed", model, model, write(tmp_path / "none.json", "[]"))
    assert "not both" in refusal("embed", model, model, "r.json", "--force", "--merge")
    tuning("embed", "--force", model, model, "r.json")
    assert embedded_in(model) == [NEW]


@pytest.mark.parametrize(("options", "kept"), [([], 5), (["--policy", "last"], 1)])
def test_merges_with_what_the_model_holds(tuning, tmp_path, options, kept):
    model_file(tmp_path / "m.onnx", holding(OLD))
    said = tuning("embed", "--merge", "out.onnx", "m.onnx", "r.json", *options).err
    assert embedded_in(tmp_path / "out.onnx") == [group({"k": kept, "old": 6, "new": 2})]
    assert f"{OP} k: 5 in m.onnx; 1 in r.json" in said.replace("kept ", "")


def test_of_a_repeated_key_the_last_is_read_and_none_survives(tuning, tmp_path):
    model = model_file(tmp_path / "m.onnx", holding(group({"k": 9})), ("author", "x"), holding(OLD))
    tuning("extract", model, "out.json")
    assert json.loads(Path("out.json").read_text()) == [OLD]
    tuning("embed", "-f", model, model, "r.json")
    assert embedded_in(model) == [NEW]
    assert model.read_bytes().count(b"tuning_results") == 1 and b"author" in model.read_bytes()


def test_a_model_that_bad_results_broke_can_be_seen_into_and_mended(refusal, tuning, tmp_path):
    model = model_file(tmp_path / "m.onnx", holding(group({"k": "7"})))
    assert "'k': the kernel id \"7\"" in refusal("embed", "--merge", model, model, "r.json")
    assert "'k': the kernel id \"7\"" in tuning("extract", model, "out.json").err
    assert json.loads(Path("out.json").read_text()) == [group({"k": "7"})]
    tuning("embed", "--force", model, model, "r.json")
    assert embedded_in(model) == [NEW]


@pytest.mark.parametrize("command", [["embed", "out.onnx", "bad.onnx", "r.json"], ["extract", "bad.onnx", "o.json"]])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"\x08\x09", "it has no graph"),
        (b"\x14\0\0\0ORTM" + bytes(40), "ORT format"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (bytes(100), "byte 0 starts no protobuf field"),
        (b"\x08\x09\x3a\xff\xff", "byte 2 is incomplete"),
        (generator["small_model"]().SerializeToString()[:500], "byte 2 runs past the end"),
        (b"\x08\x09\x3a\x00\x72\x02\x0a\x7f", "entry at byte 4 is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_model_is_refused(refusal, tmp_path, command, content, cause):
    write(tmp_path / "bad.onnx", content), model_file(tmp_path / "out.onnx")
    message = refusal(*command)
    assert "bad.onnx" in message and cause in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["embed", "out.json", "m.onnx", "r.json"], "would not load"),
        (["embed", "out.ort", "m.onnx", "r.json"], "would not load"),
        (["embed", "notes.txt", "m.onnx", "r.json"], "exists and is no model"),
        (["embed", "m.onnx", "r.json", "r.json"], "r.json is not a whole ONNX model"),
        (["extract", "held.onnx", "held.onnx", "--force"], "names a model"),
        (["extract", "held.onnx", "model.bin", "--force"], "names a model"),
        (["extract", "held.onnx", "notes.txt"], "no file of tuning results"),
        (["merge", "m.onnx", "r.json", "--force"], "names a model"),
        (["extract", "m.onnx", "out.json"], "m.onnx has no tuning results"),
        (["pprint", "m.onnx"], "m.onnx has no tuning results"),
        (["pprint", "absent.onnx"], "cannot read absent.onnx: No such file"),
        (["pprint", "m.ort"], "ORT format"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_mistaken_arguments_change_nothing(refusal, tmp_path, arguments, cause):
    (
        model_file(tmp_path / "m.onnx"),
        model_file(tmp_path / "model.bin"),
        model_file(tmp_path / "held.onnx", holding(OLD)),
    )
    write(tmp_path / "notes.txt", "mine"), write(tmp_path / "m.ort", b"\x14\0\0\0ORTM" + bytes(40))
    assert cause in refusal(*arguments)


def test_a_model_that_would_reach_2_gib_is_refused(tuning, tmp_path):
    model = padded(model_file(tmp_path / "m.onnx"), 2**31 - 100)
    assert "2 GiB or more" in tuning("embed", "out.onnx", model, "r.json", code=2).err
    assert sorted(os.listdir()) == ["m.onnx", "r.json"]


def test_a_kill_in_mid_write_leaves_the_original_whole(tmp_path, results):
    model = model_file(tmp_path / "m.onnx")
    head = model.read_bytes()
    before = padded(model, 1 << 30).stat()
    with subprocess.Popen(
        [sys.executable, "-m", "benchtrail.cli", "tuning", "embed", model, model, results]
    ) as process:
        while process.poll() is None and not any(draft.stat().st_size for draft in tmp_path.glob(".m.onnx.*")):
            pass
        process.kill()
    (draft,) = tmp_path.glob(".m.onnx.*")
    assert process.returncode == -9 and 0 < draft.stat().st_size < before.st_size
    after = model.stat()
    assert (after.st_ino, after.st_size, after.st_mtime_ns) == (before.st_ino, before.st_size, before.st_mtime_ns)
    with model.open("rb") as file:
        assert file.read(len(head)) == head


def test_reading_results_loads_neither_onnx_nor_numpy(tmp_path, results):
    model_file(tmp_path / "m.onnx", holding(OLD))
    script = """
import sys
from benchtrail.cli.tuning import tuning
for arguments in (["extract", "m.onnx", "o.json"], ["merge", "all.json", "?.json"], ["diff", "m.onnx", "all.json"]):
    tuning(arguments, standalone_mode=False)
assert not {"onnx", "onnxruntime", "numpy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_link_is_replaced_and_the_blob_that_it_led_to_is_kept(tuning, tmp_path):
    before = (blob := model_file(tmp_path / "blobs" / "0a1b")).read_bytes()
    (link := tmp_path / "m.onnx").symlink_to("blobs/0a1b")
    tuning("embed", link, link, "r.json")
    assert (blob.read_bytes(), link.is_symlink(), embedded_in(link)) == (before, False, [NEW])


def test_the_checker_refuses_a_damaged_graph(refusal, tuning, tmp_path):
    model = model_file(tmp_path / "m.onnx")
    model.write_bytes(model.read_bytes().replace(b"Relu", b"Nope"))
    message = refusal("embed", model, model, "r.json")
    assert "onnx.checker rejects" in message and "Nope" in message
    assert "Nope" in refusal("embed", model, model, "r.json", "--load-on", "CPUExecutionProvider")
    assert "Wrote 2 entries" in tuning("embed", model, model, "r.json", "--no-check").err


@pytest.mark.parametrize(("floats", "code"), [(4000, 0), (3999, 2)])
def test_large_weights_are_checked_by_their_size(tuning, tmp_path, floats, code):
    model = generator["small_model"]()
    model.graph.initializer.add(name="large", data_type=1, dims=[4000], raw_data=bytes(4 * floats), data_location=0)
    write(tmp_path / "m.onnx", model.SerializeToString())
    assert ("large" in tuning("embed", "out.onnx", "m.onnx", "r.json", code=code).err) == bool(code)


def test_the_runtime_overrules_the_checker(refusal, tuning, tmp_path):
    model = generator["small_model"]()
    model.graph.output[0].type.tensor_type.ClearField("shape")
    write(tmp_path / "m.onnx", model.SerializeToString())
    assert "--load-on" in refusal("embed", "out.onnx", "m.onnx", "r.json")
    said = tuning("embed", "out.onnx", "m.onnx", "r.json", "--load-on", "CPUExecutionProvider").err
    assert "onnx.checker rejects" in said and "It loads" in said


def test_the_examples_are_what_their_generator_writes(tmp_path):
    generator["generate"](folder := tmp_path / "examples")
    written = contents(folder)
    assert len(written) == 5
    assert {path: (EXAMPLES / path.relative_to(folder)).read_bytes() for path in written} == written

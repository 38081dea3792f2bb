import json

import msgspec
import pytest

from benchtrail import BenchtrailError, diff_tuning
from tests.support import CORPUS
from tests.tuning.samples import group, holding, model_file, results_file, tunableop_file


def test_keys_and_recorded_time_across_validator_sets(tuning, tmp_path):
    old = tunableop_file(tmp_path / "a.csv", "same,A,1", "won,A,4", "lost,A,1", "untimed,A", "gone,A,9", version="2.3")
    new = tunableop_file(tmp_path / "b.csv", "same,A,1", "won,B,1", "lost,B,2.5", "untimed,B,7", "new,A,9", "new,B,1")
    (found,) = diff_tuning(old, new)
    assert [key.params for key in found.changed] == ["lost", "untimed", "won"]
    assert [(key.params, key.after.kernel) for key in found.added] == [("new", "A")]
    assert tuning("diff", old, new).out.splitlines()[1:4] == [
        "PT_VERSION differs: 2.3 -> 2.6.0",
        "Keys: 1 added, 1 removed, 3 changed, 1 unchanged",
        "Recorded time of the 3 keys that both timed: 6 -> 4.5 ms (-25.0%)",
    ]
    assert json.loads(tuning("diff", old, new, "--json").out) == json.loads(msgspec.json.encode([found]))


def test_equal_validators_pair_first_and_no_partner_is_guessed(tuning, tmp_path):
    model = model_file(tmp_path / "m.onnx", holding(group({"k": 1}, "A"), group({"k": 1}, "B")))
    after = results_file(tmp_path / "r.json", group({"k": 3}, "C"), group({"k": 4}, "D"), group({"k": 2}, "B"))
    found = diff_tuning(model, after)
    assert [(len(one.changed), len(one.removed), len(one.added), one.time) for one in found] == [
        (1, 0, 0, None),
        (0, 1, 0, None),
        *[(0, 0, 1, None)] * 2,
    ]
    assert "DEVICE_MODEL=A: only before" in tuning("diff", model, after).out


def test_what_cannot_be_compared_or_replaced(refusal, tmp_path):
    csv, results = tunableop_file(tmp_path / "a.csv", "k,A,1"), results_file(tmp_path / "r.json", group({"k": 1}))
    assert "keep them apart" in refusal("diff", csv, results)
    with pytest.raises(BenchtrailError, match="a file of their own"):
        diff_tuning(csv, csv, output=results)


@pytest.mark.skipif(not CORPUS.exists(), reason="needs the corpus")
@pytest.mark.full
def test_real_files_of_one_job_early_and_late():
    (found,) = diff_tuning(
        *(CORPUS / f"tuning/image_embed_{when}_tunableop_results0.csv" for when in ("early", "late"))
    )
    assert (len(found.added), len(found.removed), len(found.changed)) == (842, 0, 0)  # Its two conflicts are repeats.

import json

import pytest

from benchmarks import gpu_report


def model(way, batch, ms):
    return {"subject": "lssdet-edge", "way": way, "batch": batch, "copies": False, "p50": ms / 1000}


def kernel(way, us, copy_us=1):
    return {"op": "csat", "subject": "csat-1", "way": way, "batch": 1, "p50": us / 1e6, "copy": copy_us / 1e6}


@pytest.mark.parametrize(
    ("rows", "missed"),
    [
        ([model("cuda", 1, 0.14), model("compiled", 1, 0.3), model("cuda", 32, 1.5)], None),
        ([model("cuda", 1, 0.14), model("compiled", 1, 0.27)], "1.93x torch.compile"),
        ([model("cuda", 1, 0.14)], "0.00x torch.compile"),
        ([model("cuda", 1, 0.16), model("compiled", 1, 1)], "takes 0.160 ms"),
        ([model("cuda", 32, 1.7)], "18824 tiles a second"),
        ([kernel("ours", 4), kernel("eager", 20), kernel("compiled", 9)], None),
        ([kernel("ours", 5, 4), kernel("eager", 20), kernel("compiled", 9)], None),
        ([kernel("ours", 5), kernel("eager", 20), kernel("compiled", 9)], "1.80x PyTorch, and at 20%"),
    ],
)
def test_a_missed_target_fails_the_check(tmp_path, capsys, rows, missed):
    entries = [{"extra_info": row | {"p99": row["p50"], "card": "A card", "torch": "2"}} for row in rows]
    (path := tmp_path / "timings.json").write_text(json.dumps({"benchmarks": entries}))
    assert gpu_report.main(path) == bool(missed)
    lines = [line for line in capsys.readouterr().out.splitlines() if "Missed" in line]
    assert [missed in line for line in lines] == [True] * bool(missed)

import pytest

from support import REFERENCE, run, run_json


@pytest.mark.parametrize("variant", [(), ("--grey", "--centering")])
def test_json_has_a_result_for_each_workload(variant):
    (result,) = run_json("bench", "tiny", *REFERENCE, *variant)["results"]
    assert result.keys() == {"workload", "device", "kernel", "us_per_update"}
    assert (result["workload"], result["device"]) == ("tiny", "reference")
    assert result["us_per_update"] > 0


def test_text_has_a_line_for_each_workload():
    lines = run("bench", "small", "tiny", *REFERENCE).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["small", "tiny"]

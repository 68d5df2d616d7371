import pytest

from bench.perf import registers
from bench.perf.__main__ import main


def entry(name="_Z3hotILi1EEvv", target="90a", used=128, stack=0, spilled=0):
    return f"""ptxas info    : Compiling entry function '{name}' for 'sm_{target}'
ptxas info    : Function properties for {name}
    {stack} bytes stack frame, {spilled} bytes spill stores, {spilled} bytes spill loads
ptxas info    : Used {used} registers, used 1 barriers
"""


@pytest.mark.parametrize(
    ("report", "status", "message"),
    [
        (entry() + entry(target="80", spilled=8) + entry("_Z4coldv", used=255), 0, "128 of 128"),
        (entry(used=129), 1, "129 of 128 registers"),
        (entry() + entry("_Z3hotILi2EEvv", spilled=4), 1, "spilled\n        in _Z3hotILi2EEvv\n"),
        (entry(stack=64), 1, "64 of 0 bytes spilled"),
        (entry("_Z7renamedv") + entry(target="80"), 1, "hot: it is not in the compiler's reports"),
        (entry().replace("Used", "Took") + entry(), 1, "does not give the registers"),
        (None, 1, "has no compiler's reports"),
    ],
)
def test_a_hot_kernel_keeps_to_its_budget(tmp_path, monkeypatch, capsys, report, status, message):
    monkeypatch.setattr(registers, "BUDGETS", [registers.Budget("hot", 128)])
    if report is not None:
        (tmp_path / "src").mkdir()
        (tmp_path / "src/hot.cu.o.report").write_text(report)
    assert main(["registers", str(tmp_path)]) == status
    assert message in "".join(capsys.readouterr())

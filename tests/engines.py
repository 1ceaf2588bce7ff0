"""`tensor`'s two engines on an NVIDIA GPU, and on a CPU with plain OpenCL C in place of PTX."""

from dataclasses import asdict, dataclass, replace

import pytest
from support import ROOT, multiply

from runner.launch.adapters import in_real_form
from runner.launch.tensor.kernel import PLANS, Tensor
from runner.runtime.discovery import all_devices, choose_device


def with_stand_in(plan):
    class StandInPlan(plan):
        def files(self):
            own = str(ROOT / "tests/kernels/stand_in.cl")
            return [own if "ptx" in x or "engine_mma" in x else x for x in super().files()]

    return StandInPlan


@dataclass(frozen=True)
class StandIn(Tensor):
    """The mma engine, with sums that are truncated for `flush` steps. Hopper's take two."""

    flush: int = 2

    def __post_init__(self):
        pass

    def plan(self, builder, problem):
        keys = {x: y for x, y in asdict(self).items() if x != "flush"}
        setting = Tensor(**keys).setting(replace(builder.device.facts, capability=80), problem)
        setting = replace(setting, flush=self.flush)
        return in_real_form(problem, with_stand_in(PLANS[setting.feed])(builder, problem, setting))


@dataclass
class Engine:
    name: str
    device: object

    def kernel(self, **keys):
        return StandIn(**keys) if self.name == "stand-in" else Tensor(self.name, **keys)

    def multiply(self, a, b, c=None, form="float16", parts=1, **keys):
        return multiply(self.device, self.kernel(form=form, parts=parts), a, b, c, **keys)


@pytest.fixture(
    params=["stand-in", *(pytest.param(x, marks=pytest.mark.gpu) for x in ("wgmma", "mma"))]
)
def engine(request):
    if request.param != "stand-in":
        device = choose_device("nvidia")
        if request.param == "wgmma" and device.facts.capability != 90:
            pytest.skip("needs Hopper")
        return Engine(request.param, device)
    roomy = [x for x in all_devices() if x.facts.kind == "cpu" and x.facts.local_memory >= 2**16]
    return Engine(request.param, roomy[0]) if roomy else pytest.skip("needs a CPU device")

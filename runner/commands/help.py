"""`--help`. The kernels and strategies describe themselves, in their YAML files' first lines."""

from omegaconf import OmegaConf

from runner.config.composer import Composer

_TEXT = """\
Run matrix products on an OpenCL device, verify them, and record where the time went.

  python -m runner kernel=tiled memory=pinned size=2048       one job
  python -m runner -m kernel=naive,tiled,ppt size=256,512     a sweep over every combination
  python -m runner input.a=a.npy input.b=b.npy save=c.npy     your own matrices
  python -m runner devices                                    the devices and their limits

The problem: C = alpha op(A) op(B) + beta C, where op(A) is m x k and op(B) is k x n
  size=1024          sets m, n and k, each of which can also be given
  op=gemm            gemm; gemv, with n = 1; asum, the sum of `size` magnitudes
  dtype=float32      float32, float64, float16 (summed in float32)
  alpha=1 beta=0 trans_a=false trans_b=false
  input.a input.b input.c
                     a .npy file, a number, or ramp; otherwise random, from seed=0
  save=FILE          write the result as .npy; show=true prints the matrices

kernel=auto
{kernel}

memory=auto
{memory}

Where and how
  device=auto        gpu, cpu, an index from `devices`, or part of a name;
                     a list such as '[0,1]', or all, shares one product
  host=native        the data lives in the strategy's memory; numpy: in ordinary arrays
  iterations=auto    a count, or until the median settles, within sample_seconds=2
  warmup=auto        a count
  timeout=600        seconds for one job
  cache=on           off builds every program again
  label=TEXT         kept in every row
  hydra.run.dir=DIR  the folder for the tables (hydra.sweep.dir with -m); else one in outputs/

Flags
  -m, --multirun     sweep: key=a,b,c or key='range(128,1025,128)'
  --cfg job          print the config, and run nothing
  --config-dir DIR   find more kernels and strategies there

Exit codes: 0 all is well; 1 a job was wrong, failed or timed out; 2 bad input."""


def help_text(composer: Composer) -> str:
    return _TEXT.format(**{group: _options(composer, group) for group in ("kernel", "memory")})


def _options(composer: Composer, group: str) -> str:
    lines = []
    for name, file in composer.options(group).items():
        first = file.read_text(encoding="utf-8-sig").partition("\n")[0]
        lines.append(f"  {name:18} {first[1:].strip() if first.startswith('#') else ''}")
        if keys := [f"{group}.{key!s}" for key in OmegaConf.load(file) if key != "_target_"]:
            lines.append(f"  {'':18}   {' '.join(keys)}")
    return "\n".join(lines)

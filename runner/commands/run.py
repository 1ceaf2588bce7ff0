"""The main job: one run, or a sweep."""

from contextlib import closing
from pathlib import Path

from omegaconf import OmegaConf

from runner.commands import summary
from runner.commands.help import help_text
from runner.commands.progress import progress_bar
from runner.commands.terminal import Parser
from runner.config.composer import Composer
from runner.config.overrides import Axes, parse_overrides
from runner.config.sweep import plan_sweep
from runner.core.errors import BadInput
from runner.measure.runs import run_all
from runner.measure.worker import Worker
from runner.results.folder import Folder


def main(words: list[str]) -> int:
    parser = Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("--resolve", action="store_true")  # Hydra's flag; configs always are
    parser.add_argument("-cd", "--config-dir", type=Path, action="append", default=[])
    options = parser.parse_intermixed_args(words)

    composer = Composer(options.config_dir)
    if options.help:
        print(help_text(composer))
        return 0
    axes = parse_overrides(options.overrides, composer)
    if options.cfg:
        _print_config(composer, axes, options.cfg)
        return 0

    with closing(Worker()) as worker:
        worker.start()
        sweep = plan_sweep(axes, composer, options.multirun)
        folder = Folder(sweep.folder, {"arguments": words, "config": sweep.config})
        with progress_bar([request.requested for request in sweep.requests]) as progress:
            done = [(row, x.shown) for row, x in run_all(sweep.requests, worker, folder, progress)]

    rows = [row for row, _ in done]
    if not options.multirun and rows[0]["status"] == "skipped":
        raise BadInput(rows[0]["reason"])
    for _, shown in done:
        summary.print_matrices(shown)
    if options.multirun:
        summary.print_sweep(rows, sweep.swept)
    else:
        summary.print_run(rows[0])
    summary.print_folder(folder.path)
    return int(any(row["status"] not in ("ok", "skipped") for row in rows))


def _print_config(composer: Composer, axes: Axes, part: str) -> None:
    """That of the first job."""
    settings = {key: values[0] for key, values in axes.items()}
    job = composer.config(settings)
    del job["hydra"]
    hydra = {"hydra": composer.hydra_config(settings)}
    print(OmegaConf.to_yaml({"job": job, "hydra": hydra, "all": hydra | job}[part]), end="")

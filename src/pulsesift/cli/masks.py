"""`simulate masks`, `train maskrcnn` and `evaluate masks`: the commands on sets of pictures with masks."""

import json
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pulsesift.bursts.settings import MASKRCNN_MIN_SCORE, Settings
from pulsesift.cli import options
from pulsesift.cli.console import counted, printable, progress_display
from pulsesift.extras import require_extra
from pulsesift.training.extra import MASKRCNN_PACKAGES, as_onnx

Annotations = Annotated[
    Path, typer.Argument(metavar="COCO.json", readable=False, help="Masks of bursts, in COCO's format.")
]
Images = Annotated[
    Path | None,
    typer.Option(
        callback=options.home_expanded,
        help="Folder of the .npy pictures. By default that of the COCO file.",
    ),
]


def simulate_masks(
    out: options.Out = Path("pulsesift-masks"),
    count: Annotated[int, typer.Option(min=1, max=100_000, help="Pictures to write.")] = 400,
    columns: Annotated[int, typer.Option(min=256, max=65536, help="Length of each picture.")] = 8192,
    telescope: Annotated[
        str | None,
        typer.Option(
            help="Simulate this set-up in full, which is slower. By default each picture has its own."
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Leave out this kind of interference. May repeat."),
    ] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Write preprocessed pictures of simulated bursts, and their masks in COCO's format."""
    from pulsesift.simulate import interference_named, telescope_named
    from pulsesift.threads import thread_count
    from pulsesift.training.maskrcnn.scenes import ANNOTATIONS, Design, write_set

    left_out = tuple(map(interference_named, without or ()))
    design = Design(seed, columns, None if telescope is None else telescope_named(telescope), left_out)
    with progress_display() as progress:
        masks = write_set(out, count, design, thread_count(threads), progress)
    typer.echo(
        printable(f"Wrote {counted(count, 'picture')}, and {counted(masks, 'mask')} in {out / ANNOTATIONS}")
    )


def train_maskrcnn(
    annotations: Annotations,
    out: options.Out = Path("pulsesift-model"),
    images: Images = None,
    backbone: Annotated[
        str,
        typer.Option(
            help="hrnet-compact, or the paper's resnet18, resnet50, resnet101, resnext101, hrnet, swin-t "
            "or convnext."
        ),
    ] = "hrnet-compact",
    pretrained: Annotated[bool, typer.Option(help="Download ImageNet weights to start from.")] = False,
    epochs: Annotated[int, typer.Option(min=1, help="Each takes one crop of every picture.")] = 36,
    batch: Annotated[int, typer.Option(min=1, help="Crops a step.")] = 2,
    columns: Annotated[int, typer.Option(min=128, max=65536, help="Length of a crop.")] = 2048,
    bfloat16: options.Bfloat16 = False,
    device: options.Device = Settings.device,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Train the maskrcnn detector and write OUT/maskrcnn.onnx. A stopped run carries on where it was."""
    require_extra("train", "training", *MASKRCNN_PACKAGES)
    from pulsesift.threads import thread_count
    from pulsesift.training.maskrcnn.coco import read_coco

    coco = read_coco(annotations, images)
    from pulsesift.training.maskrcnn.train import MODEL, Recipe, train

    def log(epoch: int, losses: Mapping[str, float]) -> None:
        listed = ", ".join(f"{name} {loss:.3f}" for name, loss in losses.items())
        print(f"Epoch {epoch} of {epochs}, losses: {listed}", file=sys.stderr, flush=True)

    recipe = Recipe(coco.sha256, backbone.lower(), pretrained, epochs, batch, columns, bfloat16, seed)
    with progress_display() as progress:
        train(out, coco, recipe, device, thread_count(threads), progress, log)
    typer.echo(f"Model: {printable(str(out / MODEL))}")


def evaluate_masks(
    annotations: Annotations,
    out: options.Out = Path("pulsesift-evaluation"),
    images: Images = None,
    model: options.Model = None,
    min_score: Annotated[
        float, typer.Option(min=0.2, max=1, help="Lowest score that counts for recall and FPPI.")
    ] = MASKRCNN_MIN_SCORE,
    threads: options.Threads = None,
) -> None:
    """Measure the maskrcnn detector against true masks: box and mask AP, recall and FPPI."""
    require_extra("train", "measuring AP", "pycocotools")
    from pulsesift.bursts.maskrcnn.detect import load_model
    from pulsesift.disk import write_whole
    from pulsesift.threads import thread_mapper
    from pulsesift.training.maskrcnn.coco import read_coco
    from pulsesift.training.maskrcnn.metrics import evaluate

    coco, chosen = read_coco(annotations, images), model or Settings(detector="maskrcnn").model
    with (
        as_onnx(chosen, "maskrcnn") as network,
        progress_display() as progress,
        thread_mapper(threads) as mapper,
    ):
        load_model(network)
        out.mkdir(parents=True, exist_ok=True)
        metrics = evaluate(network, coco.pictures, min_score, mapper, progress)
    write_whole(out / "masks.json", json.dumps(asdict(metrics), indent=2) + "\n")
    typer.echo(
        f"{counted(metrics.instances, 'true mask')} in {counted(metrics.files, 'file')}\n"
        f"AP at IoU 0.5: box {metrics.box_ap:.3f}, mask {metrics.mask_ap:.3f}\n"
        f"Detections scoring {min_score:g} or more: {metrics.candidates}, {metrics.false_positives} false\n"
        f"By instance: recall {metrics.instance_recall:.1%}, FPPI {metrics.instance_fppi:.2f}\n"
        f"By file: recall {metrics.file_recall:.1%}, FPPI {metrics.file_fppi:.2f}\n"
        f"Figures: {printable(str(out / 'masks.json'))}"
    )

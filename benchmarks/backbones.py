"""Train each backbone of the maskrcnn detector for a few steps, export it, and run the export.

It shows that they work, not how well: it makes two passes of three steps over six small pictures.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from tables import header, row

from pulsesift.bursts.maskrcnn.detect import INPUT, load_model
from pulsesift.progress import silent
from pulsesift.simulate import TELESCOPES, Burst, Simulation
from pulsesift.training.maskrcnn.backbones import BACKBONES
from pulsesift.training.maskrcnn.coco import read_coco, write_coco
from pulsesift.training.maskrcnn.scenes import write_picture
from pulsesift.training.maskrcnn.train import CHECKPOINT, MODEL, Recipe, network_in, train

COLUMNS = 128


def small_set(folder):
    observation = TELESCOPES["small"].observation(0.262)
    sources = [Simulation(observation, [Burst(dm, 0.05, 100, 0.005)], seed=dm) for dm in range(30, 90, 10)]
    write_coco(folder / "a.json", [write_picture(folder / f"{s.seed}.npy", s, s.tracks) for s in sources])
    return read_coco(folder / "a.json")


def try_out(name, options):
    losses = []
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        coco = small_set(folder)
        recipe = Recipe(coco.sha256, name, False, 2, 2, COLUMNS, False, 0)
        train(
            folder, coco, recipe, options.device, 1, silent, lambda _, each: losses.append(sum(each.values()))
        )
        network = network_in(folder / CHECKPOINT)
        picture = np.random.default_rng(0).standard_normal((256, 3 * 64), np.float32)
        with torch.no_grad():
            scores = network(torch.from_numpy(picture))[1].numpy()
        (exported,) = load_model(folder / MODEL).run(["scores"], {INPUT: picture})
        row(
            name,
            f"{sum(map(torch.numel, network.parameters())) / 1e6:.1f}",
            f"{(folder / MODEL).stat().st_size / 1e6:.0f}",
            f"{losses[0]:.1f}",
            f"{losses[-1]:.1f}",
            f"{np.abs(scores[:10] - exported[:10]).max():.0e}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=BACKBONES, action="append")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    losses = ("Loss, first pass", "Second pass")
    header("Backbone", "Parameters (millions)", "Model (MB)", *losses, "Export's largest error in score")
    for name in options.only or BACKBONES:
        try_out(name, options)


if __name__ == "__main__":
    main()

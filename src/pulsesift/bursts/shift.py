"""Move a candidate onto another time axis."""

from dataclasses import replace

from pulsesift.bursts.candidate import Candidate, Sweep


def shifted(candidate: Candidate, by_s: float) -> Candidate:
    """With `by_s` added to all its times."""

    def later(sweep: Sweep) -> Sweep:
        return replace(sweep, toa_s=sweep.toa_s + by_s)

    instance, views = candidate.instance, candidate.views
    if views:
        images = {name: image for name, image in vars(views).items() if name != "profile"}
        views = replace(views, **{name: replace(i, start_s=i.start_s + by_s) for name, i in images.items()})
    return replace(
        candidate,
        sweep=later(candidate.sweep),
        proposal=candidate.proposal and later(candidate.proposal),
        instance=replace(instance, box=later(instance.box), times_s=instance.times_s + by_s),
        mask_toa_s=candidate.mask_toa_s + by_s,
        views=views,
    )

"""Training and judging the `maskrcnn` detector, on pictures whose masks are in COCO's format."""

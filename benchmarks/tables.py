"""Markdown tables, printed a row at a time."""


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def share(found, total):
    return f"{found / total:.1%} ({found}/{total})" if total else ""

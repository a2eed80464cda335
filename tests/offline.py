"""Reading an offline W&B run back."""


def offline_records(folder):
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    data, start, pending, records = path.read_bytes(), 7, b"", []
    while start + 7 <= len(data):  # LevelDB's log: fragments of records in blocks of 32 KiB
        if -start % 32768 < 7:
            start += -start % 32768
        size, kind = int.from_bytes(data[start + 4 : start + 6], "little"), data[start + 6]
        pending, start = pending + data[start + 7 : start + 7 + size], start + 7 + size
        if kind in (1, 4):
            records.append(Record.FromString(pending))
            pending = b""
    return records

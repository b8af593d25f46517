"""Claims nodeboot's MIME type for cloud-init, and does nothing with it.

nodeboot reads its parts itself. Without a handler, cloud-init warns of an
unknown type, and `cloud-init status` exits 2.
"""


def list_types():
    return ["application/vnd.nodeboot+yaml"]


def handle_part(data, ctype, filename, payload):
    pass

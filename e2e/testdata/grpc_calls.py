"""Makes each kind of gRPC call to the mirror at an address, and prints the outcomes."""

import queue
import sys

import grpc


def outcome(call):
    return call.code().name, call.details(), tuple(tuple(pair) for pair in call.trailing_metadata())


with grpc.insecure_channel(sys.argv[1]) as channel:
    for message in b"", b"order", b"x" * 1_000_000:
        reply, call = channel.unary_unary("/shop.Mirror/Echo").with_call(message, timeout=100)
        print("unary", reply == message, outcome(call))

    try:
        channel.unary_unary("/shop.Mirror/Fail")(b"order", timeout=100)
    except grpc.RpcError as failure:
        print("failure", outcome(failure))

    # Each message waits for the answer to the one before.
    messages = queue.SimpleQueue()
    call = channel.stream_stream("/shop.Mirror/Echo")(iter(messages.get, None), timeout=100)
    for message in b"first", b"second":
        messages.put(message)
        print("stream", next(call))
    messages.put(None)
    print("stream", list(call), outcome(call))

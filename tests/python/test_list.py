"""`hone list` against a stand-in for the daemon, which holds its second page back."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from conftest import PROGRAMS, ROOT
from google.protobuf import descriptor_pb2, message_factory


@pytest.fixture
def messages(tmp_path):
    flags = [f"-I{ROOT}/proto", "--include_imports", f"--descriptor_set_out={tmp_path}/set"]
    service = ROOT / "proto/hone/v1/service.proto"
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags, service], check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    return message_factory.GetMessages(files)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_page_is_printed_before_the_next_arrives(tmp_path, messages, flags):
    printed = threading.Event()

    def list_choices(request, _):
        is_second = bool(messages["hone.v1.ListChoicesRequest"].FromString(request).page_token)
        assert not is_second or printed.wait(60)
        arch = "sm_100a" if is_second else "sm_90a"
        choice = {"problem": {"m": 8, "n": 8, "k": 8}, "device_class": {"arch": arch}}
        return messages["hone.v1.ListChoicesResponse"](
            choices=[choice], next_page_token="" if is_second else "1"
        ).SerializeToString()

    handlers = {"ListChoices": grpc.unary_unary_rpc_method_handler(list_choices)}
    server = grpc.server(ThreadPoolExecutor(1))
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler("hone.v1.Tuner", handlers)]
    )
    server.add_insecure_port(f"unix:{tmp_path}/socket")
    server.start()
    command = [PROGRAMS / "hone", f"--server=unix:{tmp_path}/socket", *flags, "list"]
    try:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert any("sm_90a" in line for line in process.stdout)
            printed.set()
            assert "sm_100a" in process.stdout.read()
        assert process.returncode == 0
    finally:
        printed.set()
        server.stop(0).wait()

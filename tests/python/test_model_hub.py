"""Downloads, through huggingface_hub itself, from a server on loopback that stands for the hub."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants, hf_hub_download
from tiny_models import LLAMA, write_model
from tiny_peers import write_peer
from tiny_tokenizers import byte_level

import griffin

NAME = "owner/model"


class Hub(HTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.commit = "1" * 40
        self.faults = {}  # A file's HTTP status, or "cut" to send half of it.
        self.downloaded = set()

    def stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        file = self.server.folder / self.path.split("/", 5)[5]
        fault = self.server.faults.get(file.name)
        content = file.read_bytes() if file.exists() else b""
        self.send_response(fault if isinstance(fault, int) else 200 if file.exists() else 404)
        if not file.exists():
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", self.server.commit)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET" and file.exists():
            if "Range" not in self.headers:  # As some mirrors do, it sends the whole file anyway.
                self.server.downloaded.add(file.name)
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    def do_GET(self):
        self.do_HEAD()

    def log_message(self, *_):
        pass


@pytest.fixture
def pauses(monkeypatch):
    """Those that huggingface_hub would have made between its retries."""
    seconds = []
    monkeypatch.setattr("time.sleep", seconds.append)
    return seconds


@pytest.fixture
def hub(tmp_path, monkeypatch, pauses):
    (tmp_path / "remote").mkdir()
    server = Hub(tmp_path / "remote")
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.stop()


def sample(model):
    return griffin.load(model, device="cpu").generate([1], 5)


def cache_files(files):
    """Like snapshot_download, it leaves no record of the files that the model lacks."""
    for file in files:
        hf_hub_download(NAME, file.name)


@pytest.mark.parametrize("shards", [1, 2])
def test_only_the_files_needed_are_downloaded(hub, shards):
    write_model(hub.folder, LLAMA, shards=shards)
    needed = {file.name for file in hub.folder.iterdir()}
    (hub.folder / "consolidated.safetensors").touch()
    (hub.folder / "pytorch_model.bin").touch()
    assert sample(NAME) == sample(hub.folder)
    assert hub.downloaded == needed


def test_an_encoders_modules_are_downloaded(hub):
    write_peer(hub.folder, LLAMA | {"model_type": "bert"}, "AutoModel")
    (hub.folder / "pool").mkdir()
    (hub.folder / "pool/config.json").write_text('{"pooling_mode": ["cls", "max"]}')
    (hub.folder / "sentence_bert_config.json").write_text('{"max_seq_length": 9}')
    modules = '[{"type": "sentence_transformers.models.Pooling", "path": "pool"}]'
    (hub.folder / "modules.json").write_text(modules)
    model = griffin.load(NAME)
    assert (model.embedding_size, model.max_context) == (128, 9)


def test_a_model_is_refused_before_its_weights_are_downloaded(hub):
    with pytest.raises(griffin.Error, match="owner/model is not a folder, and cannot be down"):
        griffin.load(NAME)
    hub.commit = "2" * 40
    write_model(hub.folder, LLAMA | {"model_type": "gemma"})
    with pytest.raises(griffin.Error, match="model_type is 'gemma'"):
        griffin.load(NAME)
    assert hub.downloaded == {"config.json"}


@pytest.mark.parametrize("most_tensors", [0, 8])
def test_a_gguf_file_is_downloaded_alone(hub, most_tensors):
    from tiny_gguf import write_llama

    (hub.folder / "q8").mkdir()
    write_llama(hub.folder / "q8/m.gguf", split_max_tensors=most_tensors)
    parts = sorted(file.name for file in (hub.folder / "q8").iterdir())
    write_model(hub.folder, LLAMA)
    byte_level().save(str(hub.folder / "tokenizer.json"))
    options = {"gguf_file": f"q8/{parts[-1]}", "device": "cpu"}
    assert griffin.load(NAME, **options).generate([1], 5) == sample(hub.folder / "q8")
    assert hub.downloaded == set(parts)
    assert griffin.load(NAME, tokenizer=NAME, **options).encode("!") == [0]
    assert hub.downloaded == {*parts, "tokenizer.json"}
    with pytest.raises(griffin.Error, match="cannot be downloaded"):
        griffin.load(NAME, gguf_file="absent.gguf")
    hub.stop()
    assert griffin.load(NAME, **options).generate([1], 5) == sample(hub.folder / "q8")


@pytest.mark.parametrize("most_tensors", [0, 8])
def test_a_gguf_file_is_refused_from_its_header(hub, most_tensors):
    from tiny_gguf import write_llama

    write_llama(hub.folder / "m.gguf", options={".expert_count": 8}, split_max_tensors=most_tensors)
    with pytest.raises(griffin.Error, match=r"owner/model/m.*gguf: llama.expert_count is 8"):
        griffin.load(NAME, gguf_file=min(hub.folder.iterdir()).name)
    assert not hub.downloaded


@pytest.mark.parametrize("fault", [503, "cut"])
@pytest.mark.parametrize("file", ["config.json", "generation_config.json", "model.safetensors"])
def test_a_failed_download_is_an_error_and_can_be_tried_again(hub, file, fault):
    write_model(hub.folder, LLAMA)
    (hub.folder / "generation_config.json").write_text("{}")
    hub.faults = {file: fault}
    with pytest.raises(griffin.Error, match="cannot be downloaded") as raised:
        griffin.load(NAME)
    assert raised.value.code == griffin.ErrorCode.IO
    hub.faults = {}
    assert sample(NAME) == sample(hub.folder)


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("outage", ["closed port", "server error"])
def test_a_cached_model_loads_at_once_without_the_hub(hub, pauses, shards, outage):
    write_model(hub.folder, LLAMA, shards=shards)
    cache_files(hub.folder.iterdir())
    hub.faults = {"config.json": 503, "tokenizer.json": 503}
    if outage == "closed port":
        hub.stop()
    assert sample(NAME) == sample(hub.folder)
    assert not pauses


def test_a_cache_that_lacks_a_shard_needs_the_hub(hub):
    write_model(hub.folder, LLAMA, shards=2)
    cache_files(file for file in hub.folder.iterdir() if file.name != "model-1.safetensors")
    hub.stop()
    with pytest.raises(griffin.Error, match="cannot be downloaded"):
        griffin.load(NAME)


def test_a_hub_that_answers_overrides_the_cache(hub):
    write_model(hub.folder, LLAMA)
    cache_files(hub.folder.iterdir())
    (hub.folder / "generation_config.json").write_text('{"eos_token_id": 7}')
    assert griffin.load(NAME).end_tokens == (7,)
    hub.commit = "2" * 40
    (hub.folder / "generation_config.json").write_text('{"eos_token_id": 8}')
    assert griffin.load(NAME).end_tokens == (8,)

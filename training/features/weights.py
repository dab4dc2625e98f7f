"""Pretrained timm models, from safetensors only. There is no path here to random weights."""

from typing import Any

import timm
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from timm.models import get_pretrained_cfg

from training.errors import PoserError
from training.features.names import WEIGHTS_FILE, BackboneName, weights_in


def check_backbone(name: str) -> None:
    """Whether the name can be loaded, as far as that is known without a download."""
    parsed = BackboneName.parse(name)
    if parsed.folder:
        weights_in(parsed.folder)
    else:
        _repository(parsed.model)


def load_pretrained(name: BackboneName) -> Any:
    source, options = f"local-dir:{name.folder}", {}
    if name.folder:
        weights_in(name.folder)
    else:
        source, options = name.model, {"pretrained_cfg_overlay": {"file": _download(name.model)}}
    try:
        return timm.create_model(source, pretrained=True, num_classes=0, **options)  # type: ignore[arg-type]
    except Exception as error:
        raise PoserError(f"Cannot load the weights of {name.model}: {error}") from error


def _repository(model: str) -> str:
    try:
        config = get_pretrained_cfg(model) if timm.is_model(model) else None
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None or not config.hf_hub_id:
        raise PoserError(
            f"'{model}' is neither a pretrained timm model (such as resnet50.a1_in1k) nor a folder."
        )
    return config.hf_hub_id


def _download(model: str) -> str:
    repository = _repository(model)
    # The copy on disk first: stored features must go on matching the weights, and offline works.
    if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE), str):
        return cached
    try:
        return hf_hub_download(repository, WEIGHTS_FILE)
    except Exception as error:
        raise PoserError(
            f"Could not download the weights of {model} from huggingface.co/{repository} "
            f"({type(error).__name__}). Check the connection and start again, or give "
            f"--backbone another name or a folder of weights."
        ) from error

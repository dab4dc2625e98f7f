"""The OpenAPI schema, and a page that lists it."""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.html import escape
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_safe
from drf_spectacular.authentication import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator

from annotation.api.authentication import WorkerAuthentication


class WorkerScheme(OpenApiAuthenticationExtension):
    target_class, name, priority = WorkerAuthentication, "workerToken", 1

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


@cache
def schema() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


@require_safe
def as_json(request: HttpRequest) -> HttpResponse:
    return JsonResponse(schema())


@require_safe
def as_page(request: HttpRequest) -> HttpResponse:
    by_tag = defaultdict(list)
    for path, operations in schema()["paths"].items():
        for method, operation in operations.items():
            code, reply = next(iter(operation["responses"].items()))
            by_tag[operation["tags"][0]].append(
                {
                    "method": method.upper(),
                    "path": path.removeprefix("/api/v1/"),
                    "description": _with_code(operation.get("description", "")),
                    "code": code,
                    "parts": {
                        "Query": [
                            _field(each["name"], each["schema"] | each, each.get("required", False))
                            for each in operation.get("parameters", [])
                            if each["in"] == "query"
                        ],
                        "Body": _fields(operation.get("requestBody", {}), hidden="readOnly"),
                        "Reply": _fields(reply, hidden="writeOnly"),
                    },
                }
            )
    return render(request, "site/api.html", {"tags": dict(by_tag)})


def _fields(message: dict[str, Any], hidden: str) -> list[dict[str, Any]]:
    bodies = [each["schema"] for each in message.get("content", {}).values()]
    shape = _resolved(bodies[0]) if bodies else {}
    shape = shape.get("properties", {}).get("results", shape)
    shape = _resolved(shape.get("items", shape))
    needed = shape.get("required", []) if hidden == "readOnly" else []
    return [
        _field(name, each, name in needed)
        for name, each in shape.get("properties", {}).items()
        if not each.get(hidden)
    ]


def _field(name: str, shape: dict[str, Any], is_required: bool) -> dict[str, Any]:
    full = _resolved(shape)
    kind = " | ".join(map(str, full["enum"])) if "enum" in full else full.get("type", "")
    return {
        "name": name,
        "kind": kind,
        "is_required": is_required,
        "help": _with_code(shape.get("description", "")),
    }


def _resolved(shape: dict[str, Any]) -> dict[str, Any]:
    reference = next(iter(shape.get("allOf", [shape]))).get("$ref")
    return schema()["components"]["schemas"][reference.split("/")[-1]] if reference else shape


def _with_code(text: str) -> str:
    return mark_safe(re.sub("`(.*?)`", r"<code>\1</code>", escape(text)))

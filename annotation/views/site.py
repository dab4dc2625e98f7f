from django.contrib.auth import login
from django.contrib.auth.tokens import default_token_generator
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from annotation.services import installation


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    return render(request, "home.html")


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    connection.ensure_connection()
    return JsonResponse({"ready": True})


@require_safe
def sign_in(request: HttpRequest, token: str) -> HttpResponse:
    owner = installation.owner()
    if default_token_generator.check_token(owner, token):
        login(request, owner)
    return redirect("admin:index")

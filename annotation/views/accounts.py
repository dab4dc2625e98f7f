"""Getting an account, and signing in to it. There is no open sign-up."""

from typing import Any

from django import forms
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm, UserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from annotation.services import installation, members
from training.errors import PoserError

_BACKEND = "django.contrib.auth.backends.ModelBackend"
_CAME_BY_LINK = "came_by_link"


class AccountForm(UserCreationForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["username"].label = "User name or email address"

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if User.objects.filter(username__iexact=name).exclude(pk=self.instance.pk).exists():
            raise forms.ValidationError("That name is taken.")
        return name


@require_safe
def sign_in(request: HttpRequest, token: str) -> HttpResponse:
    """Whoever can read what `serve` prints owns the installation, and may set its password."""
    owner = installation.owner()
    if request.method == "GET" and default_token_generator.check_token(owner, token):
        login(request, owner, _BACKEND)
        request.session[_CAME_BY_LINK] = True
        return redirect("home" if owner.has_usable_password() else "account")
    return (
        redirect("home")
        if request.user.is_authenticated
        else render(request, "site/used_link.html", status=404)
    )


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@login_required
def account(request: Any) -> HttpResponse:
    user, sent = User.objects.get(pk=request.user.pk), request.POST or None
    is_new = not user.has_usable_password()
    is_free = is_new or request.session.get(_CAME_BY_LINK)
    form = AccountForm(sent, instance=user) if is_free else PasswordChangeForm(user, sent)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop(_CAME_BY_LINK, None)
        return redirect("home")
    return render(request, "site/set_up.html" if is_new else "site/account.html", {"form": form})


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def invitation(request: Any, token: str) -> HttpResponse:
    """Opening the link changes nothing, for mail programs open links too."""
    if (found := members.invitation_with(token)) is None:
        return render(request, "site/used_link.html", status=404)
    form = AccountForm(request.POST if request.method == "POST" else None)
    if request.method == "POST" and (request.user.is_authenticated or form.is_valid()):
        try:
            with transaction.atomic():
                user = request.user if request.user.is_authenticated else form.save()
                members.accept(found, user)
        except PoserError:
            raise Http404 from None
        login(request, user, _BACKEND)
        return redirect("overview", found.project_id)
    return render(request, "site/invitation.html", {"form": form, "invitation": found})

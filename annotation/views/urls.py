from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from annotation.models import Claim
from annotation.views import (
    accounts,
    detectors,
    experts,
    images,
    payments,
    research,
    setup,
    site,
    work,
)

_PROJECT = [
    path("", research.overview, name="overview"),
    path("add/", setup.images, name="add-images"),
    path("seeds/", setup.seeds, name="seeds"),
    path("start/", setup.start, name="start"),
    path("preview/", setup.preview, name="preview"),
    path("share/", setup.share, name="share"),
    path("images/", images.listing, name="gallery"),
    path("images/<int:pk>/", images.detail, name="image"),
    path("images/<int:pk>/similar/", images.similar, name="similar"),
    path("classes/", experts.class_table, name="classes"),
    path("label/", experts.queue, {"task": Claim.Task.SEEDS}, name="label"),
    path("review/", experts.queue, {"task": Claim.Task.REVIEW}, name="review"),
    path("judge/", experts.queue, {"task": Claim.Task.AUDIT}, name="judge"),
    path("confirm/", experts.grid, name="confirm"),
    path("unknowns/", experts.unknowns, name="unknowns"),
    path("detectors/", detectors.listing, name="attributes"),
    path("detectors/<int:pk>/", detectors.detail, name="attribute"),
    path("detectors/<int:pk>/draw/", detectors.draw, name="draw"),
    path("workers/", research.workers, name="workers"),
    path("paid/", payments.campaigns, name="campaigns"),
    path("paid/<int:pk>/", payments.ledger, name="ledger"),
    path("audit/", research.audit, name="audit"),
    path("export/", research.export, name="export"),
    path("report/", research.report, name="report"),
    path("people/", research.people, name="people"),
    path("settings/", research.settings, name="settings"),
]

urlpatterns = [
    path("pictures/<token>.jpg", work.picture, name="picture"),
    path("join/<invite>/", work.join, name="join"),
    path("healthz", site.health, name="health"),
    path("", site.home, name="home"),
    path("projects/new/", site.new_project, name="new-project"),
    path("projects/<int:project_id>/", include(_PROJECT)),
    path("login/", LoginView.as_view(template_name="site/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("sign-in/<token>/", accounts.sign_in, name="sign-in"),
    path("invitations/<token>/", accounts.invitation, name="invitation"),
    path("account/", accounts.account, name="account"),
]

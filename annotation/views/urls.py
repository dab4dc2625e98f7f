from django.urls import path

from annotation.views import site, work

urlpatterns = [
    path("", site.home),
    path("healthz", site.health),
    path("sign-in/<token>/", site.sign_in, name="sign-in"),
    path("join/<invite>/", work.join, name="join"),
    path("pictures/<token>.jpg", work.picture, name="picture"),
]

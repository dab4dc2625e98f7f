from django.contrib import admin
from django.urls import include, path

admin.site.site_header = admin.site.site_title = "Poser"
admin.site.index_title = "Projects and their evidence"

urlpatterns = [
    path("admin/", admin.site.urls),
    path("api/v1/", include("annotation.api.urls")),
    path("", include("annotation.views.urls")),
]

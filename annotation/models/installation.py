from django.db import models

DEFAULT_URL = "http://127.0.0.1:8000"


class Address(models.Model):
    """Where the site was last served, so that every process makes links that work. One row."""

    public_url = models.CharField(max_length=500, default=DEFAULT_URL)
    dashboard_url = models.CharField(max_length=500, default=DEFAULT_URL)

    class Meta:
        verbose_name_plural = "addresses"

    def __str__(self) -> str:
        return self.public_url

"""Attributes, their exemplars and their detectors."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BoxSerializer, ProjectViewSet, done, id_field, valid
from annotation.models import Attribute, Exemplar, Role
from annotation.services import access
from annotation.services.detectors import attributes, figures


class AttributeSerializer(serializers.ModelSerializer):
    class Meta:
        model = Attribute
        read_only_fields = ["id", "state", "reason", "warning"]
        fields = ["name", "rule", "patch_limit", *read_only_fields]
        extra_kwargs = {"patch_limit": {"max_value": 10**6}}


@extend_schema(tags=["Detectors"])
class AttributesView(mixins.ListModelMixin, mixins.RetrieveModelMixin, ProjectViewSet):
    """What detectors are grown for. Their boxes and weights are among the exports."""

    queryset = Attribute.objects.all()
    serializer_class = AttributeSerializer
    filterset_fields = ["state"]
    role = Role.EXPERT

    def create(self, request: Request, **_: int) -> Response:
        """Names an attribute."""
        return self._save(Attribute(project=self.project), status.HTTP_201_CREATED)

    def partial_update(self, request: Request, **_: int) -> Response:
        """Renames it. Researchers can also change its rule and its limit of patches."""
        return self._save(self.get_object(), status.HTTP_200_OK, partial=True)

    def destroy(self, request: Request, **_: int) -> Response:
        """Deletes one that no worker has been asked about."""
        attributes.delete(self.get_object())
        return done()

    @extend_schema(request=None)
    @action(["post"], True, role=Role.RESEARCHER)
    def start(self, request: Request, **_: int) -> Response:
        """Starts asking the crowd, or goes on after it has finished."""
        attributes.start(self.get_object())
        return self.retrieve(request)

    @extend_schema(request=None)
    @action(["post"], True, role=Role.RESEARCHER)
    def stop(self, request: Request, **_: int) -> Response:
        """Asks no more about it."""
        attributes.stop(self.get_object())
        return self.retrieve(request)

    @extend_schema(responses=OpenApiTypes.OBJECT)
    @action(["get"], True)
    def steps(self, request: Request, **_: int) -> Response:
        """For each of the `steps`: the `top` detections, and the patches newly `rejected`."""
        return Response({"steps": figures.by_step(self.get_object(), most=200)})

    def _save(self, attribute: Attribute, code: int, **options: Any) -> Response:
        given = valid(AttributeSerializer, self.request.data, **options)
        if given.keys() - {"name"}:
            access.require(self.own_role, Role.RESEARCHER)
        return Response(AttributeSerializer(attributes.save(attribute, given)).data, code)


class ExemplarSerializer(BoxSerializer):
    id = serializers.IntegerField(read_only=True)
    attribute = id_field(source="attribute_id")
    image = id_field(source="image_id")
    pose = serializers.CharField(
        max_length=100, allow_blank=True, default="", help_text="Each has its own classifier."
    )


@extend_schema(tags=["Detectors"])
class ExemplarsView(mixins.ListModelMixin, ProjectViewSet):
    """The boxes that experts have drawn, in pixels of the upright original."""

    queryset = Exemplar.objects.all()
    serializer_class = ExemplarSerializer
    project_path = "attribute__project"
    filterset_fields = ["pose"]
    role = Role.EXPERT

    def create(self, request: Request, **_: int) -> Response:
        """Draws a box round an example."""
        given = valid(ExemplarSerializer, request.data)
        exemplar = attributes.add_exemplar(
            get_object_or_404(self.project.attributes, pk=given["attribute_id"]),
            get_object_or_404(self.project.images, pk=given["image_id"]),
            [given[name] for name in ("x", "y", "width", "height")],
            given["pose"],
            self.user,
        )
        return Response(ExemplarSerializer(exemplar).data, status.HTTP_201_CREATED)

    def destroy(self, request: Request, **_: int) -> Response:
        """Removes a box."""
        attributes.remove_exemplar(self.get_object())
        return done()

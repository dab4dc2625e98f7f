"""A project's people, and your own account."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectViewSet, done, valid
from annotation.models import Invitation, Membership
from annotation.services import access, installation, members


class MemberSerializer(serializers.ModelSerializer):
    name = serializers.CharField(source="user.username", read_only=True)

    class Meta:
        model = Membership
        fields = ["id", "name", "role"]


@extend_schema(tags=["People"])
class MembersView(mixins.ListModelMixin, ProjectViewSet):
    """Researchers manage experts, and owners everyone."""

    queryset = Membership.objects.select_related("user")
    serializer_class = MemberSerializer

    def partial_update(self, request: Request, **_: int) -> Response:
        """Changes a member's role."""
        member, role = self._managed(), valid(MemberSerializer, request.data)["role"]
        access.require(self.own_role, access.role_to_manage(role))
        members.set_role(member, role)
        return Response(MemberSerializer(member).data)

    def destroy(self, request: Request, **_: int) -> Response:
        """Removes a member. Their labels stay."""
        members.set_role(self._managed(), None)
        return done()

    def _managed(self) -> Membership:
        member: Membership = self.get_object()
        access.require(self.own_role, access.role_to_manage(member.role))
        return member


class InvitationSerializer(serializers.ModelSerializer):
    class Meta:
        model = Invitation
        read_only_fields = ["id", "expires_at"]
        fields = ["role", "note", *read_only_fields]


class NewInvitationSerializer(InvitationSerializer):
    url = serializers.URLField(read_only=True, help_text="It is shown only this once.")

    class Meta(InvitationSerializer.Meta):
        fields = [*InvitationSerializer.Meta.fields, "url"]


@extend_schema(tags=["People"])
class InvitationsView(mixins.ListModelMixin, ProjectViewSet):
    """The links that are still open. Each lets one person in."""

    queryset = Invitation.objects.none()
    serializer_class = InvitationSerializer

    def rows(self) -> Any:
        return members.open_invitations().filter(project=self.project)

    @extend_schema(responses={201: NewInvitationSerializer})
    def create(self, request: Request, **_: int) -> Response:
        """Makes a link to send to an expert, a researcher or an owner."""
        given = valid(InvitationSerializer, request.data)
        access.require(self.own_role, access.role_to_manage(given["role"]))
        invitation, url = members.invite(
            self.project, self.user, given["role"], given.get("note", "")
        )
        return Response(
            {**InvitationSerializer(invitation).data, "url": url}, status.HTTP_201_CREATED
        )

    def destroy(self, request: Request, **_: int) -> Response:
        """Revokes a link."""
        invitation = self.get_object()
        access.require(self.own_role, access.role_to_manage(invitation.role))
        invitation.delete()
        return done()


class TokenSerializer(serializers.Serializer):
    token = serializers.CharField()


@extend_schema(tags=["People"])
class AccountView(ProjectViewSet):
    @extend_schema(request=None, responses=TokenSerializer)
    @action(["post"], False)
    def token(self, request: Request) -> Response:
        """Makes you a new API token. The old one stops working."""
        return Response({"token": installation.new_token(self.user)})

# Without credentials, only the health endpoints answer. The last two paths are for the issuer of
# service account tokens, and stay forbidden until the user grants them to system:unauthenticated.
apiVersion: apiserver.config.k8s.io/v1beta1
kind: AuthenticationConfiguration
anonymous:
  enabled: true
  conditions:
    - path: /healthz
    - path: /livez
    - path: /readyz
    - path: /.well-known/openid-configuration
    - path: /openid/v1/jwks

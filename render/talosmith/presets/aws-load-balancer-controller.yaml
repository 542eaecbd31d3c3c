summary: AWS load balancers for Services and Ingresses
layer: deploy
needs: [argocd, cert-manager, sops-secrets-operator]
chart:
  repository: https://aws.github.io/eks-charts
  name: aws-load-balancer-controller
  version: 3.5.0
namespace: aws-load-balancer-controller
podSecurity: restricted
asks:
  REPLACE-WITH-YOUR-KEY-ID: the access key ID of an IAM user with the controller's policy
  REPLACE-WITH-YOUR-KEY: its secret access key
values: |
  clusterName: "[= name =]"
  # REPLACE both with yours.
  region: eu-west-1
  vpcId: vpc-0123456789abcdef0
  # Without the AWS CNI, a Pod's address is not one of the VPC's.
  defaultTargetType: instance
  # Otherwise helm generates a new webhook certificate on every render.
  enableCertManager: true
  # While the controller is down, this webhook would refuse every new Service.
  # Ask for a load balancer with `loadBalancerClass: service.k8s.aws/nlb`.
  enableServiceMutatorWebhook: false
  envFrom:
    - secretRef:
        name: aws-load-balancer-controller
  securityContext:
    capabilities:
      drop: [ALL]
    seccompProfile:
      type: RuntimeDefault
secrets: |
  aws-load-balancer-controller:
    AWS_ACCESS_KEY_ID: REPLACE-WITH-YOUR-KEY-ID
    AWS_SECRET_ACCESS_KEY: REPLACE-WITH-YOUR-KEY
note: it finds a node's instance by spec.providerID, which the AWS cloud controller manager sets

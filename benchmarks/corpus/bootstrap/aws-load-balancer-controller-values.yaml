# renovate: datasource=helm depName=aws-load-balancer-controller registryUrl=https://aws.github.io/eks-charts
# version: 3.5.0
clusterName: corpus
region: eu-west-1
vpcId: vpc-0123456789abcdef0
defaultTargetType: instance  # pod addresses are not VPC addresses without the AWS CNI
enableServiceMutatorWebhook: false  # leave plain LoadBalancer Services to MetalLB
resources:
  requests: {cpu: 50m, memory: 128Mi}

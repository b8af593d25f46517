variable "source_ami" {
  type        = string
  default     = ""
  description = "An AMI with cloud-init, containerd and a kubelet."
}

variable "region" {
  type    = string
  default = ""
}

variable "instance_type" {
  type        = string
  default     = "t3.medium"
  description = "For the build alone. An arm64 AMI needs one such as t4g.medium."
}

variable "subnet_id" {
  type        = string
  default     = ""
  description = "For the build alone. The default is a subnet of the default VPC."
}

source "amazon-ebs" "node" {
  ami_name        = local.image_name
  ami_description = "Kubernetes node with nodeboot"
  source_ami      = var.source_ami
  region          = var.region
  instance_type   = var.instance_type
  subnet_id       = var.subnet_id
  ssh_username    = var.ssh_username

  # IMDSv2 alone: first for the instances that the AMI starts, then for the one that builds it.
  imds_support = "v2.0"
  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }
}

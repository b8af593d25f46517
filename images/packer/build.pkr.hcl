# What both images get. Choose one with -only=amazon-ebs.node or -only=qemu.node.

variable "package" {
  type        = string
  description = "nodeboot's .deb, .rpm or .tar.gz, for the base image's architecture."
}

variable "conf_dir" {
  type        = string
  default     = ""
  description = "A directory of documents for /etc/nodeboot/conf.d. The default is conf.d beside this file."
}

variable "ssh_username" {
  type        = string
  description = "The base image's default user, such as debian, ubuntu or ec2-user."
}

variable "image_name" {
  type        = string
  default     = ""
  description = "The default is nodeboot- and the time."
}

variable "kubernetes_version" {
  type        = string
  default     = ""
  description = "Such as 1.34, to install containerd, the kubelet and kubeadm on a stock Debian or Ubuntu image."
}

variable "kubernetes_repository" {
  type        = string
  default     = ""
  description = "The URL of a mirror of that version's packages. The default is pkgs.k8s.io."
}

locals {
  conf_dir   = var.conf_dir != "" ? var.conf_dir : "${path.root}/conf.d"
  image_name = var.image_name != "" ? var.image_name : "nodeboot-${formatdate("YYYYMMDD-hhmmss", timestamp())}"
}

build {
  sources = ["source.amazon-ebs.node", "source.qemu.node"]

  provisioner "shell" {
    inline = ["mkdir -m 700 /tmp/nodeboot /tmp/nodeboot/conf.d"]
  }

  provisioner "file" {
    source      = var.package
    destination = "/tmp/nodeboot/"
  }

  provisioner "file" {
    source      = "${local.conf_dir}/"
    destination = "/tmp/nodeboot/conf.d"
  }

  provisioner "shell" {
    scripts          = [for name in ["kubernetes", "bake", "clean"] : "${path.root}/scripts/${name}.sh"]
    environment_vars = ["KUBERNETES_VERSION=${var.kubernetes_version}", "KUBERNETES_REPOSITORY=${var.kubernetes_repository}"]
    execute_command  = "sudo env {{ .Vars }} sh '{{ .Path }}'"
  }
}

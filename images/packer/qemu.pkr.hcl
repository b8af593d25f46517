variable "base_image" {
  type        = string
  default     = ""
  description = "The path or URL of an x86-64 disk image with cloud-init."
}

variable "base_image_checksum" {
  type        = string
  default     = ""
  description = "Such as sha256:HEX."
}

variable "disk_size" {
  type        = string
  default     = ""
  description = "Such as 6G, where the base image has too little room. A cloud grows the disk to the flavor's size later."
}

variable "seed_dir" {
  type        = string
  default     = "seed"
  description = "The directory that seed.sh made."
}

variable "output_dir" {
  type        = string
  default     = "output"
  description = "Where the qcow2 goes. It must not exist yet."
}

variable "accelerator" {
  type        = string
  default     = ""
  description = "The default is kvm where there is one, and else tcg."
}

variable "qemu_args" {
  type        = list(list(string))
  default     = []
  description = "More arguments for QEMU. Each replaces Packer's own of that name."
}

source "qemu" "node" {
  iso_url          = var.base_image
  iso_checksum     = var.base_image_checksum
  disk_image       = true
  disk_size        = var.disk_size
  skip_resize_disk = var.disk_size == ""
  format           = "qcow2"
  output_directory = var.output_dir
  vm_name          = "${local.image_name}.qcow2"

  accelerator = var.accelerator
  memory      = 2048
  headless    = true
  qemuargs    = var.qemu_args

  cd_label             = "cidata"
  cd_files             = ["${var.seed_dir}/user-data", "${var.seed_dir}/meta-data"]
  ssh_username         = var.ssh_username
  ssh_private_key_file = "${var.seed_dir}/key"
  ssh_timeout          = "10m"
  # sshd can be up well before cloud-init has made the user.
  ssh_handshake_attempts = 100

  shutdown_command = "sudo systemctl poweroff"
}

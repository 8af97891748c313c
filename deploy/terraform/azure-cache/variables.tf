variable "name" {
  description = "The cache's name, which is unique across Azure and starts its host name."
  type        = string
}

variable "resource_group_name" {
  description = "The resource group of everything that the module makes."
  type        = string
}

variable "location" {
  description = "The region, which must be the subnet's."
  type        = string
}

variable "subnet_id" {
  description = "The subnet that gets the private endpoint."
  type        = string

  validation {
    condition     = can(regex("(?i)/virtualNetworks/[^/]+/subnets/[^/]+$", var.subnet_id))
    error_message = "Give the subnet's resource id, which ends in /virtualNetworks/NAME/subnets/NAME."
  }
}

# An object, so that whether it is set is known even while its id is not.
variable "private_dns_zone" {
  description = "An existing zone that the clients' networks resolve: privatelink.redis.azure.net for Azure Managed Redis, or else privatelink.redis.cache.windows.net. Without one, the module makes a zone and links it to the subnet's network."
  type        = object({ id = string })
  default     = null
}

variable "sku" {
  description = "A size of Azure Managed Redis, such as Balanced_B1; or Standard or Premium, for Azure Cache for Redis."
  type        = string
  default     = "Standard"

  validation {
    condition     = can(regex("^(Standard|Premium|[A-Za-z]+_[A-Z][0-9]+)$", var.sku))
    error_message = "Use a size such as Balanced_B1, or Standard or Premium. Basic has no replica, so each patch would lose the queue."
  }
}

variable "capacity" {
  description = "The size of an Azure Cache for Redis: 0 to 6 for Standard, 1 to 5 for Premium."
  type        = number
  default     = 1
}

variable "services" {
  description = "Who may connect, by name: the object id (not the client id) of its identity and, on Azure Cache for Redis, the patterns of its keys, and write or read."
  type = map(object({
    object_id = string
    keys      = optional(list(string), [])
    access    = optional(string, "write")
  }))

  validation {
    condition     = alltrue([for s in var.services : contains(["write", "read"], s.access)])
    error_message = "A service's access is write or read."
  }

  # A space would end the pattern and start a grant.
  validation {
    condition     = alltrue([for s in var.services : alltrue([for key in s.keys : can(regex("^[A-Za-z0-9][A-Za-z0-9._:*-]*$", key))])])
    error_message = "Start each key pattern with a prefix, such as billing_* or billing:*, without ~ or spaces."
  }
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
}

package config

// LoadSecret reads one secret, from its variable or from the file that NAME_FILE names.
func LoadSecret(env Env, name string) (string, error) {
	r := &reader{env: env}
	value := r.secret(name)
	return value, r.err()
}

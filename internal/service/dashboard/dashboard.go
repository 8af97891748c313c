// Package dashboard is the operators' web page: static files that call the HTTP
// API with the operator's own token.
//
// The files hold no data, so they are served to anyone. The page asks no other
// origin for anything, and builds its DOM from text nodes only; the browser
// enforces both.
package dashboard

import (
	"embed"
	"net/http"
	"path"
	"strings"
)

//go:embed assets
var assets embed.FS

// Trusted types with no policy make every string-to-markup call throw, so no
// later change to the scripts can turn an id into HTML.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the dashboard for requests whose path starts with /ui/. The
// page finds the API one level up, so it also works under a proxy's prefix.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-cache") // an upgrade must not mix old scripts with new
		http.ServeFileFS(w, r, assets, path.Join("assets", strings.TrimPrefix(r.URL.Path, "/ui/")))
	})
}

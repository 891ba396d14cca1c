package dashboard

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
)

// A notice says what an action did, or why it did not.
type notice struct {
	Done    bool   `json:"done"`
	Message string `json:"message"`
}

func (*notice) heading() heading { return heading{} } // it is a page only as JSON

// A notice reaches the next page in a cookie. In the address it would come back with each reload,
// and anyone could forge one in a link. The cookie has no Path, so the browser keeps it to the
// dashboard's prefix.
const (
	noticeCookie = "tickloop-notice"
	noticeRunes  = 400 // keeps the cookie under the 4 KB that browsers accept
)

func leaveNotice(w http.ResponseWriter, n notice) {
	n.Message = shorten(noticeRunes, n.Message)
	data, _ := json.Marshal(n) // a bool and a string always encode
	setNoticeCookie(w, base64.RawURLEncoding.EncodeToString(data), 60)
}

// takeNotice returns the notice that was left for this visitor, or nil, and removes it.
func takeNotice(w http.ResponseWriter, r *http.Request) *notice {
	cookie, err := r.Cookie(noticeCookie)
	if err != nil {
		return nil
	}
	setNoticeCookie(w, "", -1)
	var n notice
	data, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil || json.Unmarshal(data, &n) != nil {
		return nil
	}
	return &n
}

func setNoticeCookie(w http.ResponseWriter, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{Name: noticeCookie, Value: value, MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode})
}

package inspect

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// maxName is how much of a field's name is looked at.
const maxName = 256

const digits = "0123456789"

// The words of a name are matched in any spelling: client_secret, clientSecret and CLIENTSECRET are the same.
var (
	// secretPhrases make a field a secret wherever they stand in its name.
	secretPhrases = []string{
		"password", "passwd", "pwd", "passphrase", "passcode", "clientsecret", "refreshtoken", "granttype",
		"onetimecode", "otpcode", "totpcode", "mfacode", "2facode", "twofactorcode", "smscode", "verificationcode", "recoverycode",
	}
	// lookAlikes hold a secret phrase, or the start of one, by chance.
	lookAlikes = []string{"passwordless", "migrant"}
	// secretWords are too short to be looked for inside other words, such as "footprint".
	secretWords = []string{"otp", "totp"}
	// secretNames count only as the whole name, unlike "boarding_pass".
	secretNames = []string{"pass", "userpass", "newpass", "oldpass", "currentpass", "confirmpass"}
	// aboutWords end a name that is about a secret, and is none: passwordHint, password_changed_at.
	aboutWords = []string{
		"at", "date", "enabled", "expiry", "hint", "id", "label", "length", "manager", "method", "note", "notes", "policy",
		"protected", "required", "rules", "status", "strength", "type", "url",
	}

	signInWords = []string{"login", "logon", "logout", "logoff", "signin", "signout", "auth", "oauth", "oauth2", "authenticate"}
)

// words splits a name at punctuation and at capitals, and gives it in lower case.
func words(name string) (all []string) {
	start := -1
	for i := 0; i <= len(name); i++ {
		inWord := i < len(name) && (isLower(name[i]|0x20) || '0' <= name[i] && name[i] <= '9')
		capital := inWord && i > 0 && isLower(name[i-1]) && isLower(name[i]+0x20) && name[i] <= 'Z'
		if start >= 0 && (!inWord || capital) {
			all, start = append(all, strings.ToLower(name[start:i])), -1
		}
		if inWord && start < 0 {
			start = i
		}
	}
	return all
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }

// mayBeSecret is a quick test that nearly every ordinary name fails. Every secret name has one of these runs of letters.
func mayBeSecret(name []byte) bool {
	last := uint32(0)
	for _, c := range name {
		switch last = last<<8&0xffffff | uint32(c|0x20); last {
		case 'p'<<16 | 'a'<<8 | 's', 'p'<<16 | 'w'<<8 | 'd', 'o'<<16 | 't'<<8 | 'p', 'c'<<16 | 'o'<<8 | 'd',
			's'<<16 | 'e'<<8 | 'c', 't'<<16 | 'o'<<8 | 'k', 'g'<<16 | 'r'<<8 | 'a':
			return true
		}
	}
	return false
}

// isSecretName reports whether a text field with this name holds a secret.
func isSecretName(name string) bool {
	if !mayBeSecret([]byte(name)) {
		return false
	}
	all := words(name)
	joined := strings.Join(all, "")
	for _, word := range lookAlikes {
		joined = strings.ReplaceAll(joined, word, "-")
	}
	if len(all) > 1 && slices.Contains(aboutWords, all[len(all)-1]) && !strings.HasSuffix(joined, "granttype") {
		return false
	}
	return slices.Contains(secretNames, strings.TrimRight(joined, digits)) ||
		slices.ContainsFunc(all, func(word string) bool { return slices.Contains(secretWords, strings.TrimRight(word, digits)) }) ||
		slices.ContainsFunc(secretPhrases, func(phrase string) bool { return strings.Contains(joined, phrase) })
}

// isSignInSegment is true of login, sign_in, login.php, user-login, auth-refresh, auth.logout and refresh-token.
// It is false of authors, tokens, login-history and how-to-login.
func isSignInSegment(segment string) bool {
	all := words(queue.Unescape(segment))
	if n := len(all); n > 1 && slices.Contains([]string{"php", "json", "asp", "aspx", "jsp", "do", "html"}, all[n-1]) {
		all = all[:n-1]
	}
	if len(all) == 0 {
		return false
	}
	joined := strings.Join(all, "")
	return strings.HasSuffix(joined, "token") || all[0] == "auth" || all[0] == "oauth" ||
		slices.Contains(signInWords, joined) || slices.Contains(signInWords, strings.Join(all[1:], ""))
}

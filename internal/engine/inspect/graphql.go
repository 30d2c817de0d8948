package inspect

import (
	"slices"
	"strings"
)

// judgeGraphQL judges the operation with that name, or else the first. The reason is empty for an ordinary
// mutation, and for text that is no GraphQL.
func judgeGraphQL(document, operationName string) Reason {
	tokens := graphQLTokens(document)
	for start := 0; start < len(tokens); {
		end := endOfDefinition(tokens, start)
		if end < 0 {
			return ""
		}
		definition := tokens[start:end]
		chosen := operationName == "" || definition[1] == operationName || start == 0 && end == len(tokens)
		switch kind := definition[0]; {
		case kind != "{" && kind != "query" && kind != "subscription" && kind != "mutation" && kind != "fragment":
			return ""
		case kind == "mutation" && chosen:
			return judgeMutation(definition)
		case kind != "fragment" && chosen && !slices.Contains(definition[:min(len(definition), 2)], `"`): // that would be JSON
			return GraphQLRead
		}
		start = end
	}
	return ""
}

// endOfDefinition is the index after the brace that closes a definition's selection, or -1.
func endOfDefinition(tokens []string, start int) int {
	depth := 0
	for i := start; i < len(tokens); i++ {
		switch tokens[i] {
		case "{", "(":
			depth++
		case "}", ")":
			if depth--; depth == 0 && tokens[i] == "}" {
				return i + 1
			}
		}
	}
	return -1
}

// judgeMutation looks for a secret argument, and for a field such as logout.
func judgeMutation(tokens []string) Reason {
	depth := 0
	for i, token := range tokens[:len(tokens)-1] {
		switch next := tokens[i+1]; {
		case token == "{" || token == "(":
			depth++
		case token == "}" || token == ")":
			depth--
		case next == ":" && (tokens[i+2] == `"` || tokens[i+2] == "$") && isSecretName(token):
			return secretField(token)
		case depth == 1 && (next == "(" || next == "{" || next == "}") && isSignInSegment(token):
			return graphQLAuth
		}
	}
	return ""
}

// graphQLTokens gives names and punctuation. It leaves out comments, and gives one quote for each string.
func graphQLTokens(text string) (tokens []string) {
	for text != "" {
		length := 1
		switch c := text[0]; {
		case c == '#':
			length = lengthThrough(text, 1, "\n")
		case strings.HasPrefix(text, `"""`):
			tokens, length = append(tokens, `"`), lengthThrough(text, 3, `"""`)
		case c == '"':
			tokens, length = append(tokens, `"`), lengthThrough(text, 1, `"`)
		case isNameByte(c):
			for length < len(text) && isNameByte(text[length]) {
				length++
			}
			tokens = append(tokens, text[:length])
		case c > ' ' && c != ',' && c < 0x80:
			tokens = append(tokens, text[:1])
		}
		text = text[length:]
	}
	return tokens
}

func isNameByte(c byte) bool { return isLower(c|0x20) || c == '_' || '0' <= c && c <= '9' }

// lengthThrough is the length of the text up to and including the first closer that has no backslash before it.
func lengthThrough(text string, from int, closer string) int {
	for i := from; i < len(text); i++ {
		if text[i] == '\\' && closer != "\n" {
			i++
		} else if strings.HasPrefix(text[i:], closer) {
			return i + len(closer)
		}
	}
	return len(text)
}

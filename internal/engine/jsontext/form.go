package jsontext

import (
	"errors"
	"strconv"
)

// A Form ties the members of a JSON object to variables. One function that names each member serves
// both Encode and Decode, so the two cannot drift apart. Zero values are not written. A member that
// is absent or null leaves its variable alone.
type Form struct {
	out     *Object // nil when reading
	members []member
	path    string
	err     error
}

type member struct {
	name  []byte
	value Value
}

// Encode writes the variables that bind names.
func Encode(bind func(*Form)) string {
	f := Form{out: new(Object)}
	bind(&f)
	return f.out.JSON()
}

// Decode fills the variables that bind names. Its error names the first member of a wrong type.
func Decode(text string, bind func(*Form)) error {
	return decode(Parse([]byte(text)), "", bind)
}

func decode(v Value, path string, bind func(*Form)) error {
	f := Form{path: path, members: make([]member, 0, 12)}
	if err := v.fields(func(name []byte, v Value) { f.members = append(f.members, member{name, v}) }); err != nil {
		return err
	}
	bind(&f)
	return f.err
}

// Reading reports whether this is a Decode.
func (f *Form) Reading() bool { return f.out == nil }

// Value is a member as it was read, for those that may have several types.
func (f *Form) Value(name string) Value {
	for i := range f.members {
		if string(f.members[i].name) == name {
			return f.members[i].value
		}
	}
	return Value{}
}

// Check fails a Decode, unless ok, with "<name> must be <want>".
func (f *Form) Check(ok bool, name, want string) {
	if !ok && f.err == nil {
		f.err = errors.New(f.path + name + " must be " + want)
	}
}

// Fail fails a Decode with an error, unless that is nil.
func (f *Form) Fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *Form) read(name string, kind Kind, want string) (Value, bool) {
	v := f.Value(name)
	f.Check(v.Kind == kind || v.IsAbsent(), name, want)
	return v, v.Kind == kind
}

func (f *Form) Str(name string, p *string) {
	if !f.Reading() {
		f.out.OptStr(name, *p)
	} else if v, ok := f.read(name, String, "a string"); ok {
		*p = v.Text()
		f.Check(*p != "" || len(v.Raw) == 2, name, "well-formed text")
	}
}

// Raw ties any JSON value, as text.
func (f *Form) Raw(name string, p *string) {
	if !f.Reading() {
		f.out.OptRaw(name, *p)
	} else if v := f.Value(name); v.Kind != Missing {
		*p = string(v.Raw)
		if !Valid(*p) {
			*p = ""
			f.Check(false, name, "JSON")
		}
	}
}

func (f *Form) Bool(name string, p *bool) {
	if !f.Reading() {
		if *p {
			f.out.Bool(name, true)
		}
	} else if v, ok := f.read(name, Bool, "true or false"); ok {
		*p = v.Raw[0] == 't'
	}
}

// Int ties a whole number that is not negative.
func (f *Form) Int(name string, p *int64) {
	if !f.Reading() {
		f.out.OptInt(name, *p)
	} else if v, ok := f.read(name, Number, "a number"); ok {
		n, err := strconv.ParseInt(string(v.Raw), 10, 64)
		f.Check(err == nil && n >= 0, name, "a whole number, 0 or more")
		*p = n
	}
}

func (f *Form) Float(name string, p *float64) {
	if !f.Reading() {
		if *p != 0 {
			f.out.Raw(name, strconv.FormatFloat(*p, 'g', -1, 64))
		}
	} else if v, ok := f.read(name, Number, "a number"); ok {
		*p, ok = v.Float()
		f.Check(ok, name, "a number")
	}
}

func (f *Form) Strings(name string, p *[]string) {
	if !f.Reading() {
		f.writeList(name, len(*p), func(i int) { f.out.text = appendQuoted(f.out.text, (*p)[i]) })
	} else if v, ok := f.read(name, Array, "an array of strings"); ok {
		for _, item := range v.Items() {
			f.Check(item.Kind == String, name, "an array of strings")
			*p = append(*p, item.Text())
		}
	}
}

// Nested ties an object.
func (f *Form) Nested(name string, bind func(*Form)) {
	if !f.Reading() {
		f.out.text = f.out.name(name)
		f.out.nest(func() { bind(f) })
	} else if v, ok := f.read(name, Map, "an object"); ok {
		f.readNested(name, v, bind)
	}
}

// Objects ties an array of objects.
func Objects[T any](f *Form, name string, p *[]T, bind func(*T, *Form)) {
	f.objects(name, len(*p), func(n int) { *p = make([]T, n) }, func(i int, f *Form) { bind(&(*p)[i], f) })
}

// objects is apart from Objects so that the module holds it once, not once for each type.
func (f *Form) objects(name string, n int, resize func(int), bind func(int, *Form)) {
	if !f.Reading() {
		f.writeList(name, n, func(i int) { f.out.nest(func() { bind(i, f) }) })
	} else if v, ok := f.read(name, Array, "an array"); ok {
		items := v.Items()
		resize(len(items))
		for i, item := range items {
			f.readNested(name, item, func(f *Form) { bind(i, f) })
		}
	}
}

func (f *Form) readNested(name string, v Value, bind func(*Form)) {
	f.Fail(decode(v, f.path+name+".", bind))
}

func (f *Form) writeList(name string, n int, item func(int)) {
	if n == 0 {
		return
	}
	o := f.out
	o.text = append(o.name(name), '[')
	for i := range n {
		if i > 0 {
			o.text = append(o.text, ',')
		}
		item(i)
	}
	o.text = append(o.text, ']')
}

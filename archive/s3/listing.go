package s3

import (
	"bytes"
	"encoding/xml"
	"io"
	"net/http"
)

// maxListingBytes has room for 1,000 of the longest keys, escaped.
const maxListingBytes = 8 << 20

// badListing is what is wrong with an answer that claims to be a listing.
type badListing string

func (b badListing) Error() string { return string(b) }

// checkedListings reads each listing before the client does. The client takes any XML, such
// as a proxy's page, for an empty folder, and asks for ever for a page that does not advance.
type checkedListings struct{ http.RoundTripper }

func (c checkedListings) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.RoundTripper.RoundTrip(request)
	asked := request.URL.Query()
	if err != nil || response.StatusCode != http.StatusOK || !asked.Has("versions") {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxListingBytes))
	if err != nil {
		return nil, err
	}
	var page struct {
		XMLName       xml.Name `xml:"ListVersionsResult"`
		IsTruncated   bool
		NextKeyMarker string
		NextVersion   string `xml:"NextVersionIdMarker"`
	}
	if xml.Unmarshal(body, &page) != nil {
		return nil, badListing("the server's answer is not a listing of versions")
	}
	if page.IsTruncated && (page.NextKeyMarker == "" || page.NextKeyMarker == asked.Get("key-marker") && page.NextVersion == asked.Get("version-id-marker")) {
		return nil, badListing("the server cut a listing short, and named no next page")
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

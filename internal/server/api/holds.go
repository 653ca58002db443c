package api

func (a *API) holds() {}
